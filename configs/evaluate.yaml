defaults:
  - _hydra
  - _self_
  - data: file

run: null
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-evaluate

hydra:
  run:
    dir: ${out}
