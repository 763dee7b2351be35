defaults:
  - _hydra
  - _self_
  - data: file
