# @package _global_
defaults:
  - _optuna
  - override /model: focor

hydra:
  sweeper:
    params:
      model.smoothing: tag(log, interval(1, 100))
      model.crosses: choice(6, 12, 24)
      model.selector.alpha: interval(0.7, 0.99)
      model.classifier.leaves: choice(7, 15, 31, 63)
      model.classifier.lr: tag(log, interval(0.03, 0.3))
