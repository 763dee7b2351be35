defaults:
  - _hydra
  - _self_
  - data: file

run: null
history: null  # for tracing: earlier answers, which inform the forecasts and are not scored
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-evaluate

hydra:
  run:
    dir: ${out}
