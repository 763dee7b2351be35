defaults:
  - _hydra
  - _self_
  - table: null

out: outputs/tables
runs: ${hydra:run.dir}/runs
quick: false
raw: null  # the raw ASSISTments 2009 file, for rows that need hint counts
only: null  # a list of the rows to run
workers: null  # the most runs at once; null: as the cores and the memory allow

hydra:
  run:
    dir: ${out}
