# @package model.classifier
_target_: ktbench.courses.classifiers.XGBoost
trees: 300
patience: 15  # trees with no better validation log loss before stopping
lr: 0.1
depth: 4
l2: 10.0
