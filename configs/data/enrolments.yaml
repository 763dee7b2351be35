# Your own enrolments: a row for each course that a student took, or for each pair with a label.
defaults: [_source]

_target_: ktbench.data.enrolments.files.EnrolmentFiles
path: null
query: null  # if path is a database, a SELECT or a .sql file; null: its only table
students: null  # a row for each student, or for each student and term
courses: null  # a row for each course on offer, or for each course and term
teachers: null  # a row for each teacher that the course table names, or for each course
columns:  # null: find it by its name; false: do without; a list: join those columns
  student: null
  course: null
  term: null
  teacher: null
  label: null
ignore_columns: []  # of any of the tables
category_columns: []  # numbers that are codes, and so must not be cut into ranges
outcome_columns: []  # further columns of the enrolments to use as features, which leaks the label
