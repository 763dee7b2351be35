# @package model.classifier
_target_: ktbench.courses.classifiers.DecisionTree
depth: 10
leaf_rows: 100
