# Two networks, each twice as wide, trained until they stop improving.
defaults: [hybrid, _self_]

networks: 2
hidden_size: 64
dropout: 0.2
epochs: null
window: 400
batch_answers: 2048
lr: 0.005
weight_decay: 0.05
average_decay: 0.99
