_target_: ktbench.tracing.models.afm.AFM
