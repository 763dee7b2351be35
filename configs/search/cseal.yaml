# @package _global_
defaults:
  - _optuna
  - override /model: cseal

optimize: effectiveness

hydra:
  sweeper:
    params:
      model.lr: tag(log, interval(0.001, 0.02))
      model.entropy: tag(log, interval(0.001, 0.05))
      model.beta: choice(0.0, 0.01, 0.1)
      model.hops: choice(2, 3, 4)
