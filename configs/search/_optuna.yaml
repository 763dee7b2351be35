# @package _global_
# What every search shares. It is stored in its sweep folder, so the same command goes on with it.
defaults:
  - override /hydra/sweeper: optuna

test: false
prune: true

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    study_name: search
    storage: sqlite:///${hydra.sweep.dir}/search.db
    n_trials: 20
    n_jobs: 4  # trials in a round; fixed, as the choice of trials must not depend on the cores
    max_failure_rate: 1.0  # one failed trial must not end the search
