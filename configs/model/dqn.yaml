# @package _global_
defaults:
  - override /task: paths

# The state, the layers and the budget of episodes are those of cseal.
model:
  _target_: ktbench.paths.models.dqn.DQN
  state: auto
  hops: null  # no navigation; 2 for CSEAL's candidates
  hidden_sizes: [64, 32]
  discount: 0.99
  lookahead: 2  # steps before the target network's value stands in for the return
  replay_batches: 8
  target_updates: 20  # between copies into the target network
  first_epsilon: 0.5  # share of random steps, which falls evenly to the last
  last_epsilon: 0.02
  batch_episodes: 128
  epoch_updates: null  # 50, or 20 on the prospects, which are quicker to learn from
  optimizer: adam
  lr: 0.005
  weight_decay: 0.0
  average_decay: 0.9

trainer:
  max_epochs: 14
  patience: null
