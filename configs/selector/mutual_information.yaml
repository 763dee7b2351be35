# @package model.selector
_target_: ktbench.courses.selectors.Filter
score: mutual_information
share: 0.5  # of the features to keep
rows: 30_000  # on which they are scored
