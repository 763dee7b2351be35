# @package model.classifier
_target_: ktbench.courses.classifiers.LightGBM
trees: 300
patience: 15  # trees with no better validation log loss before stopping
lr: 0.1
leaves: 15
leaf_rows: 50
l2: 10.0
goss: false  # gradient-based one-side sampling
