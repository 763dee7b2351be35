defaults:
  - _hydra
  - _self_

store: sqlite:///tutor.db  # or postgresql://USER@HOST/DB
host: 127.0.0.1  # any other needs a token, in the environment variable KTBENCH_TOKEN
port: 8000
workers: 1  # processes; each holds the whole roster in memory
