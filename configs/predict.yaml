defaults:
  - _hydra
  - _self_
  - data: file

run: null
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-predict

# The options of each task; see `ktbench predict --help`.
mastery: null
history: null
concept: null
materials: null
flags: null
targets: null
steps: null
top: null
taken: null
courses: null

hydra:
  run:
    dir: ${out}
