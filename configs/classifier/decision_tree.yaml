# @package model.classifier
_target_: ktbench.courses.classifiers.scikit.DecisionTree
depth: 10
leaf_rows: 100
