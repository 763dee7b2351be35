# @package _global_
# Performance factors analysis (Pavlik, Cen and Koedinger 2009).
defaults:
  - fm
  - _self_

model:
  default_features: [skills, skill_counts]
  rank: 0
  lr: 0.05
