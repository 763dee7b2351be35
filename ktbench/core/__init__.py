"""What the four tasks share: an experiment, its task, model and run, its predictor and its result."""
