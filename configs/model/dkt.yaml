# @package _global_
defaults:
  - override /task: tracing

model:
  _target_: ktbench.tracing.models.dkt.DKT
  cell: lstm  # or gru, rnn
  embedding_size: 64
  hidden_size: 64
  dropout: 0.2  # on the state
  logit_dropout: 0.0  # on the output, as one published recipe has it
  window: 200  # answers in a training sequence; scoring reads the whole history
  batch_answers: 4096
  optimizer: adam
  lr: 0.01
  weight_decay: 0.0
  average_decay: 0.95
