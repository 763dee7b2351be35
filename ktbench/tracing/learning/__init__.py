"""Learning curves with a random effect for each learner: what `afm` and `practice` are made of."""
