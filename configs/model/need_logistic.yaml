# @package _global_
defaults:
  - override /task: need

model:
  _target_: ktbench.need.models.need_logistic.Logistic
  penalties: [1, 10, 100]  # L2 strengths to try; validation log loss picks one
