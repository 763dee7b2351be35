_target_: ktbench.tracing.models.akt.AKT
size: 64
heads: 4
dropout: 0.2
window: 100  # the most answers that a question attends to
item_l2: 300.0  # strong, as the layers above amplify an item's one number
batch_answers: 2048
optimizer: adam
lr: 0.005
weight_decay: 0.0
average_decay: 0.98
