# Nothing here needs setting. The first five say how the pretrained head is adapted to the training part.
_target_: ktbench.tracing.models.live.Live
passes: 5  # 0 leaves it as it is
lr: 0.008
weight_decay: 0.3
fewest_answers: 2000  # with fewer, it is left as it is
most_answers: 400000  # with more, it learns from the last so many
forgetting: true  # correct the forecasts of reviews, which come half a day or more after the last answer
