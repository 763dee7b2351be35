# pyKT's CSV of sequences, with the columns uid, concepts, responses and perhaps questions.
defaults: [file]

_target_: ktbench.data.layouts.sequences.PyktFile
skill_separator: _
