_target_: ktbench.tracing.models.marginal.Marginal
smoothing: 1.0  # answers' worth of the overall mean, which an unknown skill gets
