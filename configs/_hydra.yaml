# ktbench writes its own config and log, and only once it knows that the folder is free.
hydra:
  output_subdir: null
  run:
    dir: .
  job:
    chdir: false
