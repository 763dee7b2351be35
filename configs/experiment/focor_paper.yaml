# @package _global_
# The paper's own pipeline: first-order features, FSBGA, and LightGBM with GOSS.
defaults: [focor_first_order, _self_]

model:
  classifier:
    goss: true
