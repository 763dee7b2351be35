# @package model.classifier
_target_: ktbench.courses.classifiers.scikit.Logistic
l2: 1.0
