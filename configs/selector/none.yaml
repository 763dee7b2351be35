# @package model.selector
_target_: ktbench.courses.selectors.Named
features: null  # all of them; or a list of those to keep
