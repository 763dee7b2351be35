# @package _global_
defaults:
  - override /task: courses

model:
  _target_: ktbench.courses.models.popularity.Popularity
  smoothing: 1.0  # students at the rate of all courses that each course gains
