# @package _global_
defaults:
  - override /task: need

model:
  _target_: ktbench.need.models.need_majority.Majority
