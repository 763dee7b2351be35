"""What every task shares: the run folder, fitting, metrics, saving and loading."""
