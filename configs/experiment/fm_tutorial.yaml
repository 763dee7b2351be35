# @package _global_
# A much-copied tutorial's FM, leaks included: repeated rows, the predicted answer's own hint count,
# and an 80/20 split by row. Give the raw ASSISTments 2009 file with
#   data=assist2009_raw data.path=FILE data.columns.skill=skill_name data.first_rows=100000
defaults:
  - override /model: fm

data:
  multi_skill: repeat
  known_columns: [hints]
task:
  split: row
  validation: false
model:
  features: [learner, skills, hints]
  scale_columns: false
  rank: 10
  init_scale: 1.0
  l2: 0.0
  factor_l2: 0.0
  batch_size: 8
  optimizer: sgd
  lr: 0.01
  average_decay: 0.0
trainer:
  max_epochs: 10
