# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.knn.KNN
  target_weight: 1.0  # in the distance between learners, where mastery has 1
  focus_weight: 1.0
