# @package _global_
defaults:
  - _optuna
  - override /model: dgkt

hydra:
  sweeper:
    params:
      model.hidden_size: choice(12, 16, 32)
      model.walk_width: choice(8, 32, 64)
      model.heads: choice(1, 2, 4)
      model.lr: tag(log, interval(0.003, 0.03))
      model.weight_decay: tag(log, interval(0.01, 1.0))
