# @package _global_
defaults:
  - override /task: courses

model:
  _target_: ktbench.courses.models.group_popularity.GroupPopularity
  group_by: null  # student attributes, as in [programme,year]; null: choose on validation data
  smoothing: 10.0  # students at the rate of the level above, that each group and each course gains
