defaults:
  - _hydra
  - _self_
  - data: file
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
