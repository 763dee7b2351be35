accelerator: auto  # a GPU if there is one
devices: 1
max_epochs: 50
patience: 2  # epochs with no better validation score before stopping; null: never stop early
gradient_clip_val: null
threads: null  # null: this job's share of the cores
tensorboard: false
lightning: {}  # any other argument of Lightning's Trainer: +trainer.lightning.precision=bf16-mixed
