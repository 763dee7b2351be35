# What every response log has.
defaults: [_source]

multi_skill: merge  # repeat: keep a row for each skill of an answer, which leaks the answer
graph: null  # a file of prerequisites, for study paths
