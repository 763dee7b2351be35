# @package _global_
# The paper's own pipeline: first-order features, its α and mutation rate, and LightGBM with GOSS.
defaults:
  - override /model: focor

model:
  crosses: 0
  selector:
    alpha: 0.7
    mutation: 0.002
  classifier:
    goss: true
