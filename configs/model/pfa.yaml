# Performance factors analysis (Pavlik, Cen and Koedinger 2009).
defaults: [fm, _self_]

default_features: [skills, skill_counts]
rank: 0
lr: 0.05
