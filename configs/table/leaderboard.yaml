title: Next-answer leaderboard
cost: about two hours on two cores
metrics: [auc, acc, log_loss, seconds]
quick: [data=demo, data.learners=40, data.answers=30, trainer.max_epochs=1]
notes:
  - Published figures are quoted, and are means of five folds. Only pyKT's split has the same test learners as theirs.
  - The ensemble's rows stand beside the best credible published figure, whichever model holds it.
  - An ensemble blends the runs of the rows above it, which is the same as training its members again, and its time includes theirs.
rows:
  a09_hybrid: &a09
    label: hybrid
    group: ASSISTments 2009
    train: [model=hybrid, data=assist2009]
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
    published: {auc: 0.7917}
    source: ReKT
    quoted: true
    differs: Other folds of the learners.
  a09_dkt: &a09_baseline
    <<: *a09
    label: DKT
    train: [model=dkt, data=assist2009]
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
    label: hybrid
    group: ASSISTments 2015
    train: [model=hybrid, data=assist2015]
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
    published: {auc: 0.7297}
    source: IEKT
    quoted: true
    differs: Other folds of the learners.
  a15_dkt:
    <<: *a15
    label: DKT
    train: [model=dkt, data=assist2015]
    published: {auc: 0.7271}
    source: pyKT's protocol
    quoted: true
    differs: Other folds of the learners.

  a17_hybrid: &a17
    label: hybrid
    group: ASSISTments 2017
    train: [model=hybrid, data=assist2017]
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
    published: {auc: 0.8065}
    source: ReKT
    quoted: true
    differs: Other folds of the learners.
  a17_dkt:
    <<: *a17
    label: DKT
    train: [model=dkt, data=assist2017]

  statics_hybrid: &statics
    label: hybrid
    group: Statics 2011
    train: [model=hybrid, data=statics2011]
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
    train: [model=dkt, data=statics2011]
    published: {auc: 0.8222}
    source: pyKT's protocol
    quoted: true
    differs: Other folds of the learners.

  pykt_hybrid: &pykt
    label: hybrid
    group: ASSISTments 2015, on pyKT's split
    train: [model=hybrid, data=assist2015_pykt]
    folds: [0, 1, 2, 3, 4]
  pykt_gbdt:
    <<: *pykt
    label: gbdt
    train: [model=gbdt, data=assist2015_pykt]
  pykt_ensemble:
    <<: *pykt
    label: ensemble
    train: [model=ensemble, data=assist2015_pykt]
    uses: {+model.trained.hybrid: pykt_hybrid, +model.trained.gbdt: pykt_gbdt}
    published: {auc: 0.7297}
    source: IEKT
    quoted: true
    differs: The same split.
  pykt_dkt: &pykt_baseline
    <<: *pykt
    label: DKT
    train: [model=dkt, data=assist2015_pykt]
    published: {auc: 0.7271}
    source: pyKT's protocol
    quoted: true
    differs: The same split.
  pykt_dkt_plus:
    <<: *pykt_baseline
    label: DKT+
    train: [model=dkt_plus, data=assist2015_pykt]
    folds: [0]
    published: {auc: 0.7285}
  pykt_dkvmn:
    <<: *pykt_baseline
    label: DKVMN
    train: [model=dkvmn, data=assist2015_pykt]
    folds: [0]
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
    folds: [0]
    published: {auc: 0.7281}
  pykt_simplekt:
    <<: *pykt_baseline
    label: simpleKT
    train: [model=simplekt, data=assist2015_pykt]
    folds: [0]
    published: {auc: 0.7248}
