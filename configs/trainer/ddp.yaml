# Several devices, each with its own batches: GPUs if there are enough, else CPU processes.
defaults: [default]

devices: 2
