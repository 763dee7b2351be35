# ASSISTments 2015 as published. Its problem sets serve as skills.
defaults: [file]

columns: {skill: sequence_id, order: log_id}
threshold: 1  # partial credit counts as wrong
