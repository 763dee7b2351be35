# @package model.selector
_target_: ktbench.courses.selectors.Fsbga
alpha: 0.9  # the weight of the log loss; the rest is that of the number of features
crossover: 0.9
mutation: 0.03  # the chance that a child's bit flips
children: 16  # a generation
max_generations: 100
patience: 6  # generations with no better fitness before stopping
rows: 20_000  # of training, and of validation, on which a mask is judged
trees: 20  # of the LightGBM that judges it
