# @package _global_
defaults:
  - _optuna
  - override /model: dkt

hydra:
  sweeper:
    params:
      model.hidden_size: choice(32, 64, 128)
      model.dropout: range(0.0, 0.5, 0.1)
      model.lr: tag(log, interval(0.001, 0.03))
