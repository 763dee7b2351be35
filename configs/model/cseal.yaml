# @package _global_
defaults:
  - override /task: paths

model:
  _target_: ktbench.paths.models.cseal.CSEAL
  # paper: mastery and targets. rich adds the focus, the path's counts and the step.
  # auto: each skill's prospects in the practice model, or paper in KSS and KES.
  state: auto
  hops: 2  # navigation's k; null for no navigation
  hidden_sizes: [64, 32]
  discount: 0.99
  alpha: 1.0  # weight of the policy term on the advantage
  beta: 0.01  # weight of the policy term on the return
  entropy: null  # bonus at the first update, which fades to zero: 0.02, or 0.002 on the prospects
  greedy: true  # once trained, take the likeliest candidate; false: draw one
  batch_episodes: 128
  epoch_updates: null  # 50, or 20 on the prospects, which are quicker to learn from
  optimizer: adam
  lr: 0.005
  weight_decay: 0.0
  average_decay: 0.9

trainer:
  max_epochs: 14
  patience: null  # exploration fades over all the epochs
