# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.planner.Planner
