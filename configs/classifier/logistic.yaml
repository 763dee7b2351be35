# @package model.classifier
_target_: ktbench.courses.classifiers.Logistic
l2: 1.0
