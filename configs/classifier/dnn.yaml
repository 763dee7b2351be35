# @package model.classifier
_target_: ktbench.courses.dnn.DNN
hidden_sizes: [64, 32]
batch_size: 1024
optimizer: adam
lr: 0.005
weight_decay: 0.0
average_decay: 0.95
