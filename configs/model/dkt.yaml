_target_: ktbench.tracing.models.dkt.DKT
cell: lstm  # or gru, rnn
embedding_size: 32
hidden_size: 64
dropout: 0.3  # on the state
logit_dropout: 0.0  # on the output, as one published recipe has it
window: 200  # answers in a training sequence; scoring reads the whole history
batch_answers: 2048
batch_sequences: null  # a fixed number of windows instead
optimizer: adam
lr: 0.01
weight_decay: 0.0
average_decay: 0.98
monitor: log_loss  # or auc, which goes on for more epochs and gains less than 0.001
flat_share: 0.01  # on a large log, stop when an epoch gains less than this share of the total gain
