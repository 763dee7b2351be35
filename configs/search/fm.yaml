# @package _global_
defaults:
  - _optuna
  - override /model: fm

hydra:
  sweeper:
    params:
      model.rank: choice(4, 8, 16, 32)
      model.l2: tag(log, interval(0.3, 10))
      model.factor_l2: tag(log, interval(3, 300))
      model.lr: tag(log, interval(0.005, 0.05))
