# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.random_path.RandomPath
  hops: null  # no navigation: any skill
