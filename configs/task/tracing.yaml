_target_: ktbench.tracing.task.Tracing
split: learner  # row and window leak, and exist to reproduce papers
split_window: 101  # answers in a window, for split=window
validation: true  # false: train on the validation part too, and keep the last epoch
audit: 200  # answers checked by the leak audit; 0 turns it off
