_target_: ktbench.tracing.models.bkt.BKT
iterations: 100
tolerance: 0.001  # stop once no probability moves by more
smoothing: 5.0  # answers' worth of each probability's value over all skills
longest_chain: 500  # of a learner's answers on one skill, fit only the first so many
max_guess: 0.3  # upper bounds on the fitted probabilities
max_slip: 0.3
