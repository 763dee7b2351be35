defaults:
  - _hydra
  - _self_
  - data: file

out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-analyse
skill_models: []  # columns of the log or of data.items that each give skills, to be ranked

hydra:
  run:
    dir: ${out}
