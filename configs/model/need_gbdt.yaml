# @package _global_
defaults:
  - override /task: need

model:
  _target_: ktbench.need.models.need_gbdt.BoostedTrees
  trees: 1000  # at most
  patience: 30  # trees with no better validation log loss before stopping
  lr: 0.05
  leaves: 12
  min_leaf_cases: 40
  feature_share: 0.4  # of the columns, for each tree
  l2: 10.0
