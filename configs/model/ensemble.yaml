# Add a member with +model@model.members.NAME=MODEL, or swap one with model@model.members.gbdt=fm.
defaults:
  - /model@members.hybrid: _hybrid_member
  - /model@members.gbdt: gbdt
  - _self_

_target_: ktbench.tracing.models.ensemble.Ensemble
trained: {}  # members to take from finished runs of the same split: +model.trained.hybrid=RUN
