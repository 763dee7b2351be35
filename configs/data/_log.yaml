# What every response log has.
defaults: [_source]

# merge: the rows for the skills of one answer become one. repeat: keep them, which leaks the
# answer. distinct: every row is an answer of its own.
multi_skill: merge
item_columns: null  # those of the item table that describe an item; null: all; []: none
item_vectors: null  # a table of your own vectors, with a row for each item
graph: null  # a file of prerequisites
graph_columns: []  # its column of prerequisites, then that of the skills which need them
