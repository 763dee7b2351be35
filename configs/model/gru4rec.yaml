# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.gru4rec.GRU4Rec
  embedding_size: 32
  hidden_size: 32
  window: 50  # answers in a training sequence
  batch_windows: 128
  greedy: false  # draw the next skill; true: take the likeliest
  optimizer: adam
  lr: 0.01
  weight_decay: 0.0
  average_decay: 0.9

trainer:
  max_epochs: 14
  patience: 3
