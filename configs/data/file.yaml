# Your own response log, with a row for each answer or a column for each question.
defaults: [_log]

_target_: ktbench.data.log_file.LogFile
path: null  # a file, an SQLite file or a postgresql:// address
query: null  # for a database, a SELECT or a .sql file; null: its only table
test_path: null  # a test set of your own
valid_path: null  # a validation set of your own
folds: []  # in place of path, a file for each fold
items: null  # a table of each item's skills, key, points, text or other columns, or a Q-matrix
question_columns: []  # of a table with a column for each question; empty: find them
columns:  # null: find it by its name; false: do without; a list: join those columns
  learner: null
  item: null
  skill: null
  skill_name: null  # names for the ids in `skill`
  correct: null
  max_score: null  # the points on offer, of which `correct` has those earned
  key: null  # the right option, where `correct` has the one chosen
  time: null
  order: null
  answer_id: null  # shared by the rows of one answer; never guessed
  fold: null  # any labels; -1 or test is a fixed test set; never guessed
  session: null
  duration: null
  hints: null
  attempts: null
  frustration: null
  boredom: null
  confusion: null
  concentration: null
skill_separator: null  # between several skills in one cell; null: detect ; | or ~~; false: none
threshold: null  # with partial credit, the lowest score that counts as right; a share of any maximum
right: []  # the values of a right answer, where they are not the usual ones
wrong: []  # if only `right` is given: all the others
no_answer: []
time_format: null  # day_first, month_first, a strftime pattern or a unit such as milliseconds; null: detect it
no_skill: null  # a word that the file has in place of a missing skill
missing_skill: keep  # or drop the rows that have none
first_rows: null  # keep only so many of the earliest distinct rows
extra_columns: []  # further features, taken from earlier answers only
known_columns: []  # further features that are known before the answer, such as a grade level
