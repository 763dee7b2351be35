# @package model.selector
_target_: ktbench.courses.selectors.Filter
score: f_test
share: 0.5  # of the features to keep
rows: 1_000_000  # on which they are scored
