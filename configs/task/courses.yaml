_target_: ktbench.courses.task.Courses
bins: 16  # a column with more numbers than this is cut into as many ranges
baselines: [popularity, group_popularity]  # whose recall the report shows beside the model's
use_protected: false  # true lets the model read the protected columns
protected_columns: null  # null: those whose names suggest gender, age, disability and the like
compare_protected: true  # if the model uses one, fit once more without them, for tables/by_group.csv
