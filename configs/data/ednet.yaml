# EdNet KT1: data.path is the folder of learners' files.
defaults: [file]

_target_: ktbench.data.catalogue.ednet.EdNet
questions: null  # questions.csv
skill_separator: ;
no_skill: "-1"
