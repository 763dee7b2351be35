# ASSISTments 2009 as published, with a row for each skill or collapsed as 1_13.
defaults: [file]

columns: {learner: user_id, item: problem_id, skill: skill_id, skill_name: skill_name, order: order_id}
skill_separator: _
missing_skill: drop
