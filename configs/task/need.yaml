_target_: ktbench.need.task.Need
concept: null  # a skill's name or id; null: one model for all concepts
label: forward  # same_window leaks, and exists to compare with the paper
cutoff: 5  # answers on the concept that a case has seen
horizon: 10  # the most answers after them that make the label
min_answers: 2  # the fewest; with fewer there is no case
threshold: 0.6  # a learner with a lower share right needs help
steps: 10  # snapshots of the history before the cut-off; 1: a single static one
other_cutoffs: 4  # draws of extra training cases like those of predict; a draw cuts each learner's log at 8 random moments
other_cases: 12_000  # no more draws once they have given this many cases
latest_cutoff: null  # if a number, a draw instead cuts each concept after 0 to that many answers
min_cases: 50  # fewer are refused
split: learner  # or time: everyone is cut off at one moment
test_from: null  # for split=time, a date; null: the last fifth of the answers
audit: 200  # cases for the leak audit to check, on at most eight concepts; 0 turns it off
