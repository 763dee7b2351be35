# pyKT's CSV of sequences, with the columns uid, concepts, responses and perhaps questions, or
# the folder of train_valid.csv and test.csv, whose split is then used.
defaults: [file]

_target_: ktbench.data.log_file.PyktFile
skill_separator: _
