"""What a log says about its course: the tables and the page of `ktbench analyse`."""
