_target_: ktbench.tracing.models.simplekt.SimpleKT
size: 64
heads: 4
dropout: 0.2
window: 100  # the most answers that a question attends to
blocks: 1
item_l2: 500.0
batch_answers: 2048
optimizer: adam
lr: 0.005
weight_decay: 0.0
average_decay: 0.98
