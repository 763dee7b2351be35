# The logistic regression that did best in Gervet et al. 2020.
defaults: [fm, _self_]

default_features: [item, skills, skill_counts, item_counts, total_counts]
rank: 0
lr: 0.05
l2: 1.0
