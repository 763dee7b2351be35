# @package _global_
defaults:
  - random_path
  - _self_

model:
  hops: 2  # navigation's k
