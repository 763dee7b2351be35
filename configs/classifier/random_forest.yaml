# @package model.classifier
_target_: ktbench.courses.classifiers.scikit.RandomForest
trees: 50
depth: 12
leaf_rows: 30
