# Three or four lines a learner: a heading, perhaps the items, the skills, the answers.
defaults: [file]

_target_: ktbench.data.log_file.SequenceFile
