"""One module for each model of the courses task."""
