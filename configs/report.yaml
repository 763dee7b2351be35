defaults:
  - _hydra
  - _names
  - _self_

runs: outputs
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-report
resamples: 1000
against: null  # the model that the paper's table marks clear differences from
metric: null  # of the paper's table; null: each task's headline

hydra:
  run:
    dir: ${out}
