"""What should this learner study next? Study paths, scored in simulation."""
