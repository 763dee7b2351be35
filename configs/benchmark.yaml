defaults:
  - _hydra
  - _names
  - _self_

models: []
datasets: []  # names as for data=, or files
out: outputs/benchmark  # the same command goes on with what is here
trials: 20  # of each search; 1: the defaults, untuned
trial_runs: 1  # a trial's score is the mean over so many runs, on other folds or seeds
prune: true  # stop hopeless trials early
folds: null  # null: all that the data has
seeds: [0]
metric: null  # to tune for and to show; null: the task's headline
against: null  # the model that the table marks clear differences from; null: the first
resamples: 1000
workers: null  # the most runs at once; null: as the cores and the memory allow

hydra:
  run:
    dir: ${out}
