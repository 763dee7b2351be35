"""Tables, figures and pages, made from run folders and nothing else."""
