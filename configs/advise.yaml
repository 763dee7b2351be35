defaults:
  - _hydra
  - _self_
  - data: file

out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}-advise
learners: null  # the class list; null: everybody in the log
id_column: null  # its column of the log's ids; null: the one that matches most
need: null  # a run of the need task, to choose the learners to see
paths: null  # a run of the paths task, to choose the skills to practise
top: 3  # the most things to practise, for each learner
see: 5  # the most learners to see this week
task:
  direct_edges: false  # direct each edge of data.graph from the skill that learners meet first

hydra:
  run:
    dir: ${out}
