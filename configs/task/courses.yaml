_target_: ktbench.courses.task.Courses
bins: 16  # a column with more numbers than this is cut into as many ranges
baselines: [popularity, group_popularity]  # whose recall the report shows beside the model's
