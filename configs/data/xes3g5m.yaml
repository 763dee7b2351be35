# XES3G5M: data.path is the folder that holds question_level/ and metadata/.
defaults: [pykt]

_target_: ktbench.data.catalogue.xes3g5m.XES3G5M
