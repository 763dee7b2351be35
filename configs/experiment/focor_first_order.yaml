# @package _global_
# The paper's features and search, before any classifier: no crosses, and its α and mutation rate.
defaults:
  - override /model: focor

task:
  use_protected: true  # as the paper uses gender and age

model:
  crosses: 0
  selector:
    alpha: 0.7
    mutation: 0.002
