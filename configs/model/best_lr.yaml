# @package _global_
# The logistic regression that did best in Gervet et al. 2020.
defaults:
  - fm
  - _self_

model:
  default_features: [item, skills, skill_counts, item_counts, total_counts]
  rank: 0
  lr: 0.05
