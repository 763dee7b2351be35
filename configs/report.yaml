defaults:
  - _hydra
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

runs: outputs
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-report
resamples: 1000

hydra:
  run:
    dir: ${out}
