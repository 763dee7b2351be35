# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.mcs.MCS
  searches: 10  # random paths tried for each learner
