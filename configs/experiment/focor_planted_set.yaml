# @package _global_
# What a selector should match on data=planted: just the planted features, and their crosses.
defaults:
  - override /data: planted
  - override /model: focor
  - override /selector: none

model:
  selector:
    features: [
      student_planted_1, student_planted_2, student_planted_3,
      course_planted_1, course_planted_2, course_planted_3,
      pair_planted_1, pair_planted_2, pair_planted_3,
    ]
