# ASSISTments 2012 as published, with affect.
defaults: [file]

columns: {skill: skill_id, skill_name: skill, time: start_time, order: problem_log_id}
threshold: 1  # partial credit counts as wrong
missing_skill: drop
