# Eedi's full release: data.path is train_data/train_task_3_4.csv or train_task_1_2.csv.
defaults: [file]

_target_: ktbench.data.catalogue.eedi.EediRelease
skill_separator: false
