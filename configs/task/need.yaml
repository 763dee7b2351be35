_target_: ktbench.need.task.Need
concept: null  # a skill's name or id; null: one model for all concepts
label: forward  # same_window leaks, and exists to compare with the paper
cutoff: 5  # answers on the concept that a case has seen
horizon: 10  # the answers after them that make the label
min_answers: 2  # of those; with fewer there is no case
threshold: 0.6  # a learner with a lower share right needs help
steps: 10  # snapshots of the history before the cut-off; 1: a single static one
other_cutoffs: 4  # draws of another cut-off for each training learner and concept, for predict's sake
other_cases: 3000  # no more draws once they have given this many cases
latest_cutoff: 60  # drawn cut-offs lie from 0 to this many answers
min_cases: 50  # fewer are refused
