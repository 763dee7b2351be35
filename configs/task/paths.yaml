_target_: ktbench.paths.task.Paths
steps: 20  # in a path
train_in_kes: false  # true: on a log, the paper's setting. DKTs simulate, score and trace the learners.
train_in_bkt: false  # true: train and validate in the BKT simulator, and score as before

# The graph and the episodes of a response log. KSS has its own.
targets: 3  # of an episode; under train_in_kes, a session's last skills are the targets
direct_edges: false  # true: point each edge of data.graph away from the skill that learners meet first
inferred_prerequisites: 2  # at most, for each skill, under train_in_kes with no data.graph
most_skills: 5000  # navigation holds tables of skills by skills
sessions:
  gap_minutes: 30  # ends a session, if the log has no session column
  run_answers: 50  # in a session, if it has no times either
  least_answers: 10  # a shorter session is skipped

# Frozen DKTs for KSS and KES, with the settings of model=dkt. They are the same for every model and seed.
dkt_epochs: 8
dkt_patience: 1
tracer:  # the agent's
  cell: lstm
  embedding_size: 16
  hidden_size: 32
  dropout: 0.0
  logit_dropout: 0.0
  window: 200
  batch_answers: 4096
  batch_sequences: null
  optimizer: adam
  lr: 0.02
  weight_decay: 0.0
  average_decay: 0.95
simulator:  # KES's two
  cell: lstm
  embedding_size: 32
  hidden_size: 64
  dropout: 0.2
  logit_dropout: 0.0
  window: 200
  batch_answers: 4096
  batch_sequences: null
  optimizer: adam
  lr: 0.02
  weight_decay: 0.0
  average_decay: 0.95
