"""One module for each way to choose a study path."""
