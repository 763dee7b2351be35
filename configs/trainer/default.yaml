accelerator: auto  # an NVIDIA GPU if there is one, and else the CPU
devices: 1
max_epochs: null  # null: the model's own limit if it has one, and else 50
patience: 2  # epochs with no better validation score before stopping; null: never stop early
gradient_clip_val: null
threads: null  # null: one for a network, and for trees this job's share of the cores
tensorboard: false
lightning: {}  # any other argument of Lightning's Trainer: +trainer.lightning.precision=bf16-mixed
