_target_: ktbench.tracing.models.hybrid.Hybrid
networks: 1  # trained side by side, and averaged
hidden_size: 32
item_size: 8
item_l2: 30.0
dropout: 0.1
summaries: true  # of earlier answers, from live; false: plain counts
epochs: 7  # at most, unless you set trainer.max_epochs; null: the trainer's own limit
flat_share: 0.0  # on a large log, stop when an epoch gains less than this share of the total gain
window: 200
batch_answers: 4096
optimizer: adam
lr: 0.015
weight_decay: 0.1
average_decay: 0.98
