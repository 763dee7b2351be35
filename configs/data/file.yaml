# Your own response log, with a row for each answer.
defaults: [_log]

_target_: ktbench.data.log_file.LogFile
path: null
columns:  # null: find it by its name; false: do without; a list: join those columns
  learner: null
  item: null
  skill: null
  skill_name: null  # names for the ids in `skill`
  correct: null
  time: null
  order: null
  session: null
  duration: null
  hints: null
  attempts: null
  frustration: null
  boredom: null
  confusion: null
  concentration: null
skill_separator: null  # between several skills in one cell
threshold: null  # with partial credit, the lowest score that counts as right
time_format: null  # day_first, month_first or a strftime pattern; null: detect it
no_skill: null  # a word that the file has in place of a missing skill
missing_skill: keep  # or drop the rows that have none
first_rows: null  # keep only so many of the earliest distinct rows
extra_columns: []  # further features, taken from earlier answers only
known_columns: []  # further features that are known before the answer, such as a grade level
