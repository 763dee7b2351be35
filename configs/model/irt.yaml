# Item response theory: the learner's ability, estimated from earlier answers, and the item's difficulty.
defaults: [fm, _self_]

default_features: [learner, item, skills]
rank: 0
lr: 0.05
