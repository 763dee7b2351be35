# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.cog.Cog
  hops: 2  # navigation's k
