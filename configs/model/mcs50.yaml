# @package _global_
defaults:
  - mcs10
  - _self_

model:
  searches: 50
