defaults:
  - _hydra
  - _self_
  - data: file
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-evaluate

hydra:
  run:
    dir: ${out}
