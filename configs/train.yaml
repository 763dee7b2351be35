defaults:
  - _hydra
  - _self_
  - data: demo
  - task: tracing
  - trainer: default
  - model: dkt
  - experiment: null
  - search: null

seed: 0
test: true  # false: score validation data only, for tuning
metrics: []  # your own, as in [my_metrics.BRIER]
resume: null  # a run folder to go on with
repeat: null  # a run folder whose config.yaml to run afresh
workers: null  # the most jobs of a sweep at once; null: as the cores and the memory allow
optimize: null  # the validation metric of a search
prune: false  # whether a search stops hopeless trials early; search= sets it

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-${hydra.runtime.choices.model}-${hydra.runtime.choices.data}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-sweep
    subdir: ${hydra.job.num}-${hydra.runtime.choices.model}-${hydra.runtime.choices.data}
  callbacks:
    sweep:
      _target_: ktbench.commands.sweep.Sweep
