# @package _global_
defaults:
  - /selector: fsbga
  - /classifier: lightgbm
  - override /task: courses

model:
  _target_: ktbench.courses.models.focor.Focor
  negatives: 400_000  # training pairs that are not enrolments; of more, a sample is drawn
  smoothing: 10.0  # rows at the overall rate that each category gains
  woe_folds: 20
  giveaway: 0.9  # warn of a feature that alone saves this share of the log loss
  crosses: 12  # the most student × course crosses to propose
  new_courses:
    _target_: ktbench.courses.models.focor.Scorecard
    rows: 50_000
    crosses: ${model.crosses}
    smoothing: ${model.smoothing}
