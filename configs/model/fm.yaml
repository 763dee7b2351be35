_target_: ktbench.tracing.models.fm.FM
features: null  # a list of blocks, all of which the data must supply; null: the default ones that it can
default_features: [learner, item, skills, skill_counts, item_counts, total_counts, skill_mean, recent,
                   previous_skill, hints, attempts, duration, affect, windows, columns]
categorical_columns: []  # those of your columns whose numbers are really categories
scale_columns: true
rank: 8
l2: 2.0  # the precision of a normal prior on each linear weight
factor_l2: 15.0  # and on each factor
init_scale: 0.03
batch_size: 4096
optimizer: adam
lr: 0.02
weight_decay: 0.0
average_decay: 0.97
