# @package model.classifier
_target_: ktbench.courses.classifiers.RandomForest
trees: 50
depth: 12
leaf_rows: 30
