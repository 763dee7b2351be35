# What every data source has.
fold: 0  # 0 to 4, or one of the folds that you give
encoding: null  # of any file that you give; null: detect it
separator: null  # between cells; null: detect it
decimal: null  # "." or ",", where 8.155 or 8,155 could be either; null: as the other numbers show
sheet: null  # of a workbook; null: the one whose header fits
reading_rules: 2  # the version of the reader's rules, which a stored run keeps
limits:  # larger input is refused before it is loaded
  unpacked_bytes: 4_000_000_000
  rows: 100_000_000
  line_bytes: 10_000_000
  skills: 500_000
  courses: 100_000
