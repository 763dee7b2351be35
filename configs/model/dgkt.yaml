# @package _global_
defaults:
  - override /task: need

model:
  _target_: ktbench.need.models.dgkt.DGKT
  hidden_size: 16  # of each GRU's state
  concept_size: 8  # of the target concept's embedding
  topology: true  # false: no walk and no T-GRU
  walk_length: 2  # K
  walk_onward: 0.5  # c, the chance of going on rather than restarting
  walk_width: 32  # numbers that the walk is reduced to
  neighbours: 4  # sampled for each node at each hop; 0: none
  hops: 2
  neighbour_size: 8
  temporal_attention: true  # false: classify the last step's state
  heads: 2
  attention_size: 8
  dropout: 0.1  # before the classifier
  l2: 0.0  # times the sum of squared weights, added to the loss
  batch_size: 256
  min_batches: 8  # in an epoch: few cases get smaller batches
  optimizer: adam
  lr: 0.01
  weight_decay: 0.1
  average_decay: 0.97
