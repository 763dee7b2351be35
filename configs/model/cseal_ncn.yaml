# @package _global_
defaults:
  - cseal
  - _self_

model:
  hops: null  # no cognitive navigation
