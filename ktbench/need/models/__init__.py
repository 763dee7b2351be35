"""One module for each model of the need task, named as its config is."""
