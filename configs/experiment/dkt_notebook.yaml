# @package _global_
# A much-copied notebook's DKT, leaks included: repeated rows, and an 80/20 split of windows.
defaults:
  - override /data: assist2009
  - override /model: dkt

data:
  multi_skill: repeat
task:
  split: window
  split_window: 101
  validation: false
model:
  embedding_size: 100
  hidden_size: 100
  dropout: 0.0
  logit_dropout: 0.5
  window: 100
  batch_sequences: 256
  lr: 0.001
  average_decay: 0.0
trainer:
  max_epochs: 30
