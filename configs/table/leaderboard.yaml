title: Next-answer leaderboard
cost: about three hours on one core
metrics: [auc, acc, log_loss, seconds]
quick:  # with one rule for first answers, all the data sets share their trial runs
  [data=demo, data.learners=40, data.answers=30, trainer.max_epochs=1, task.audit=0, task.score_first=false]
notes:
  - Published figures are quoted, and pyKT's are means of five folds. A lead is claimed only over a model that is run here on the same rows.
  - The ensemble's rows stand beside the best credible published figure, whichever model holds it.
  - On our own folds, DKT trains until its patience runs out (model.flat_share=0).
  - An ensemble blends the runs of the rows above it, and its time includes theirs. So its network has no flat_share, which model=ensemble alone gives it.
rows:
  p09_hybrid: &p09
    label: hybrid_wide
    group: ASSISTments 2009, on pyKT's split
    train: [model=hybrid_wide, data=assist2009_pykt]
    folds: [0, 1, 2, 3, 4]
  p09_gbdt: {<<: *p09, label: gbdt, train: [model=gbdt, data=assist2009_pykt]}
  p09_ensemble:
    <<: *p09
    label: ensemble
    train: [model=ensemble, data=assist2009_pykt]
    uses: {+model.trained.hybrid: p09_hybrid, +model.trained.gbdt: p09_gbdt}
  p09_quick: {<<: *p09, label: hybrid, train: [model=hybrid, data=assist2009_pykt], folds: [0]}
  p09_live: {<<: *p09, label: live, train: [model=live, data=assist2009_pykt], folds: [0]}
  p09_fm: {<<: *p09, label: FM, train: [model=fm, data=assist2009_pykt], folds: [0]}
  p09_rekt: {<<: *p09, label: ReKT, train: [model=rekt, data=assist2009_pykt], folds: [0]}
  p09_dkt: &p09_baseline
    <<: *p09
    label: DKT
    train: [model=dkt, data=assist2009_pykt]
    folds: [0]
    published: {auc: 0.7541}
    source: pyKT's protocol
    quoted: true
    differs: The split is rebuilt by pyKT's recipe.
  p09_qikt:
    <<: *p09_baseline
    label: QIKT
    train: [model=qikt, data=assist2009_pykt]
    published: {auc: 0.7878}
  p09_lpkt:
    <<: *p09_baseline
    label: LPKT
    train: [model=lpkt, data=assist2009_pykt]
    published: {auc: 0.7812}
  p09_dimkt:
    <<: *p09_baseline
    label: DIMKT
    train: [model=dimkt, data=assist2009_pykt]
    published: {auc: 0.7717}

  pykt_hybrid: &pykt
    label: hybrid_wide
    group: ASSISTments 2015, on pyKT's split
    train: [model=hybrid_wide, data=assist2015_pykt]
  pykt_gbdt:
    <<: *pykt
    label: gbdt
    train: [model=gbdt, data=assist2015_pykt]
  pykt_ensemble:
    <<: *pykt
    label: ensemble
    train: [model=ensemble, data=assist2015_pykt]
    uses: {+model.trained.hybrid: pykt_hybrid, +model.trained.gbdt: pykt_gbdt}
    published: {auc: 0.7285}
    source: DKT+
    quoted: true
    differs: The same split.
  pykt_dkt: &pykt_baseline
    <<: *pykt
    label: DKT
    train: [model=dkt, data=assist2015_pykt]
    folds: [0]
    published: {auc: 0.7271}
    source: pyKT's protocol
    quoted: true
    differs: The same split.
  pykt_dkt_plus:
    <<: *pykt_baseline
    label: DKT+
    train: [model=dkt_plus, data=assist2015_pykt]
    published: {auc: 0.7285}
  pykt_dkvmn:
    <<: *pykt_baseline
    label: DKVMN
    train: [model=dkvmn, data=assist2015_pykt]
    published: {auc: 0.7227}
  pykt_sakt:
    <<: *pykt_baseline
    label: SAKT
    train: [model=sakt, data=assist2015_pykt]
    folds: [0]
    published: {auc: 0.7114}
  pykt_akt:
    <<: *pykt_baseline
    label: AKT
    train: [model=akt, data=assist2015_pykt]
    published: {auc: 0.7281}
  pykt_simplekt:
    <<: *pykt_baseline
    label: simpleKT
    train: [model=simplekt, data=assist2015_pykt]
    published: {auc: 0.7248}
  pykt_quick: {<<: *pykt, label: hybrid, train: [model=hybrid, data=assist2015_pykt], folds: [0]}
  pykt_live: {<<: *pykt, label: live, train: [model=live, data=assist2015_pykt], folds: [0]}

  g09_hybrid: &g09
    label: hybrid_wide
    group: ASSISTments 2009, on Gervet et al.'s split
    train: [model=hybrid_wide, data=gervet_assist2009, task.score_first=true]
  g09_gbdt:
    <<: *g09
    label: gbdt
    train: [model=gbdt, data=gervet_assist2009, task.score_first=true]
  g09_ensemble:
    <<: *g09
    label: ensemble
    train: [model=ensemble, data=gervet_assist2009, task.score_first=true]
    uses: {+model.trained.hybrid: g09_hybrid, +model.trained.gbdt: g09_gbdt}
  g09_best_lr:
    <<: *g09
    label: Best-LR
    train: [model=best_lr, data=gervet_assist2009, task.score_first=true]
    published: {auc: 0.77}
    source: Gervet et al. 2020
    differs: A fifth of their training learners validate.
  g09_quick:
    <<: *g09
    label: hybrid
    train: [model=hybrid, data=gervet_assist2009, task.score_first=true]
  g09_live:
    <<: *g09
    label: live
    train: [model=live, data=gervet_assist2009, task.score_first=true]
  g09_dkt:
    <<: *g09
    label: DKT
    train: [model=dkt, data=gervet_assist2009, task.score_first=true]
  g09_qikt:
    <<: *g09
    label: QIKT
    train: [model=qikt, data=gervet_assist2009, task.score_first=true]

  gstatics_hybrid: &gstatics
    label: hybrid_wide
    group: Statics 2011, on Gervet et al.'s split
    train: [model=hybrid_wide, data=gervet_statics, task.score_first=true]
  gstatics_gbdt:
    <<: *gstatics
    label: gbdt
    train: [model=gbdt, data=gervet_statics, task.score_first=true]
  gstatics_ensemble:
    <<: *gstatics
    label: ensemble
    train: [model=ensemble, data=gervet_statics, task.score_first=true]
    uses: {+model.trained.hybrid: gstatics_hybrid, +model.trained.gbdt: gstatics_gbdt}
  gstatics_best_lr:
    <<: *gstatics
    label: Best-LR
    train: [model=best_lr, data=gervet_statics, task.score_first=true]
    published: {auc: 0.82}
    source: Gervet et al. 2020
    differs: A fifth of their training learners validate.
  gstatics_quick:
    <<: *gstatics
    label: hybrid
    train: [model=hybrid, data=gervet_statics, task.score_first=true]
  gstatics_live:
    <<: *gstatics
    label: live
    train: [model=live, data=gervet_statics, task.score_first=true]
  gstatics_dkt:
    <<: *gstatics
    label: DKT
    train: [model=dkt, data=gervet_statics, task.score_first=true]
  gstatics_qikt:
    <<: *gstatics
    label: QIKT
    train: [model=qikt, data=gervet_statics, task.score_first=true]

  a09_hybrid: &a09
    label: hybrid_wide
    group: ASSISTments 2009
    train: [model=hybrid_wide, data=assist2009]
    folds: [0, 1, 2, 3, 4]
  a09_gbdt:
    <<: *a09
    label: gbdt
    train: [model=gbdt, data=assist2009]
  a09_ensemble:
    <<: *a09
    label: ensemble
    train: [model=ensemble, data=assist2009]
    uses: {+model.trained.hybrid: a09_hybrid, +model.trained.gbdt: a09_gbdt}
    published: {auc: 0.7911}
    source: AKT, in pyedmine's rerun
    quoted: true
    differs: Other folds of the learners.
  a09_rekt: {<<: *a09, label: ReKT, train: [model=rekt, data=assist2009], folds: [0]}
  a09_dkt: &a09_baseline
    <<: *a09
    label: DKT
    train: [model=dkt, model.flat_share=0, data=assist2009]
    published: {auc: 0.7541}
    source: pyKT's protocol
    quoted: true
    differs: Other folds of the learners.
  a09_dkt_plus:
    <<: *a09_baseline
    label: DKT+
    train: [model=dkt_plus, data=assist2009]
    folds: [0]
    published: {auc: 0.7547}
  a09_dkvmn:
    <<: *a09_baseline
    label: DKVMN
    train: [model=dkvmn, data=assist2009]
    folds: [0]
    published: {auc: 0.7473}
  a09_sakt:
    <<: *a09_baseline
    label: SAKT
    train: [model=sakt, data=assist2009]
    folds: [0]
    published: {auc: 0.7246}
  a09_akt:
    <<: *a09_baseline
    label: AKT
    train: [model=akt, data=assist2009]
    folds: [0]
    published: {auc: 0.7853}
  a09_simplekt:
    <<: *a09_baseline
    label: simpleKT
    train: [model=simplekt, data=assist2009]
    folds: [0]
    published: {auc: 0.7744}

  a15_hybrid: &a15
    label: hybrid_wide
    group: ASSISTments 2015
    train: [model=hybrid_wide, data=assist2015]
    folds: [0, 1, 2, 3, 4]
  a15_gbdt:
    <<: *a15
    label: gbdt
    train: [model=gbdt, data=assist2015]
  a15_ensemble:
    <<: *a15
    label: ensemble
    train: [model=ensemble, data=assist2015]
    uses: {+model.trained.hybrid: a15_hybrid, +model.trained.gbdt: a15_gbdt}
    published: {auc: 0.7285}
    source: DKT+
    quoted: true
    differs: Other folds of the learners.
  a15_dkt:
    <<: *a15
    label: DKT
    train: [model=dkt, model.flat_share=0, data=assist2015]
    published: {auc: 0.7271}
    source: pyKT's protocol
    quoted: true
    differs: Other folds of the learners.

  a17_hybrid: &a17
    label: hybrid_wide
    group: ASSISTments 2017
    train: [model=hybrid_wide, data=assist2017]
    folds: [0, 1, 2, 3, 4]
  a17_gbdt:
    <<: *a17
    label: gbdt
    train: [model=gbdt, data=assist2017]
  a17_ensemble:
    <<: *a17
    label: ensemble
    train: [model=ensemble, data=assist2017]
    uses: {+model.trained.hybrid: a17_hybrid, +model.trained.gbdt: a17_gbdt}
    published: {auc: 0.8361}
    source: LBKT, in pyedmine's rerun
    quoted: true
    differs: Other folds of the learners, and a log with times, hints and attempts.
  a17_dkt:
    <<: *a17
    label: DKT
    train: [model=dkt, model.flat_share=0, data=assist2017]

  statics_hybrid: &statics
    label: hybrid_wide
    group: Statics 2011
    train: [model=hybrid_wide, data=statics2011]
    folds: [0, 1, 2, 3, 4]
  statics_gbdt:
    <<: *statics
    label: gbdt
    train: [model=gbdt, data=statics2011]
  statics_ensemble:
    <<: *statics
    label: ensemble
    train: [model=ensemble, data=statics2011]
    uses: {+model.trained.hybrid: statics_hybrid, +model.trained.gbdt: statics_gbdt}
    published: {auc: 0.8309}
    source: AKT
    quoted: true
    differs: Other folds of the learners.
  statics_dkt:
    <<: *statics
    label: DKT
    train: [model=dkt, model.flat_share=0, data=statics2011]
    published: {auc: 0.8222}
    source: pyKT's protocol
    quoted: true
    differs: Other folds of the learners.
claims:
  - text: On pyKT's ASSISTments 2009, the ensemble beats each published model that is run here.
    metrics: [auc]
    better: [p09_ensemble]
    than: [p09_qikt, p09_lpkt, p09_dimkt, p09_rekt, p09_dkt, p09_fm]
  - text: On pyKT's ASSISTments 2015, it beats DKT.
    metrics: [auc]
    better: [pykt_ensemble]
    than: [pykt_dkt]
  - text: On Gervet et al.'s ASSISTments 2009, it beats each published model that is run here.
    metrics: [auc]
    better: [g09_ensemble]
    than: [g09_best_lr, g09_dkt, g09_qikt]
  - text: On their Statics 2011, it does too.
    metrics: [auc]
    better: [gstatics_ensemble]
    than: [gstatics_best_lr, gstatics_dkt, gstatics_qikt]
figures:
  - {kind: cost, title: AUC against seconds, metric: auc}
