_target_: ktbench.tracing.task.Tracing
split: learner  # or time, item; row and window leak, and exist to reproduce papers
test_from: null  # for split=time, a date; null: the last fifth of the answers
split_window: 101  # answers in a window, for split=window
validation: true  # false: train on the validation part too, and keep the last epoch
refit: false  # true: pick the epoch on validation data, then fit again on both parts
horizon: 1  # how many steps ahead to predict; the answers in between are hidden
train_learners: null  # how many learners train and validate, split four to one; null: all
score_first: false  # true: score each learner's first answer too
groups: []  # columns to divide the results by, such as a school
audit: 200  # checks that the leak audit makes; 0 turns it off
direct_edges: false  # for a model that takes data.graph: direct each edge from the skill met first
