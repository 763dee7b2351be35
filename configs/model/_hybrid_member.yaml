# The ensemble's network, which stops as soon as its validation loss is flat.
defaults: [hybrid_wide, _self_]

flat_share: 0.01
