title: Learning from few learners
cost: about 8 minutes on two cores
metrics: [auc, log_loss]
common: [task.audit=0]
quick: [data=demo, data.learners=30, data.answers=20, task.train_learners=10, trainer.max_epochs=1, task.audit=0]
notes:
  - Of so many learners, four fifths train and one fifth validates. The test learners are those of fold 0, whatever the number.
rows:
  a09_live_10: {label: live 10, group: ASSISTments 2009, train: [model=live, task.train_learners=10, data=assist2009]}
  a09_hybrid_10: {label: hybrid 10, group: ASSISTments 2009, train: [model=hybrid, task.train_learners=10, data=assist2009]}
  a09_dkt_10: {label: dkt 10, group: ASSISTments 2009, train: [model=dkt, task.train_learners=10, data=assist2009]}
  a09_bkt_10: {label: bkt 10, group: ASSISTments 2009, train: [model=bkt, task.train_learners=10, data=assist2009]}
  a09_live_25: {label: live 25, group: ASSISTments 2009, train: [model=live, task.train_learners=25, data=assist2009]}
  a09_hybrid_25: {label: hybrid 25, group: ASSISTments 2009, train: [model=hybrid, task.train_learners=25, data=assist2009]}
  a09_dkt_25: {label: dkt 25, group: ASSISTments 2009, train: [model=dkt, task.train_learners=25, data=assist2009]}
  a09_bkt_25: {label: bkt 25, group: ASSISTments 2009, train: [model=bkt, task.train_learners=25, data=assist2009]}
  a09_live_100: {label: live 100, group: ASSISTments 2009, train: [model=live, task.train_learners=100, data=assist2009]}
  a09_hybrid_100: {label: hybrid 100, group: ASSISTments 2009, train: [model=hybrid, task.train_learners=100, data=assist2009]}
  a09_dkt_100: {label: dkt 100, group: ASSISTments 2009, train: [model=dkt, task.train_learners=100, data=assist2009]}
  a09_bkt_100: {label: bkt 100, group: ASSISTments 2009, train: [model=bkt, task.train_learners=100, data=assist2009]}
  a09_live_250: {label: live 250, group: ASSISTments 2009, train: [model=live, task.train_learners=250, data=assist2009]}
  a09_hybrid_250: {label: hybrid 250, group: ASSISTments 2009, train: [model=hybrid, task.train_learners=250, data=assist2009]}
  a09_dkt_250: {label: dkt 250, group: ASSISTments 2009, train: [model=dkt, task.train_learners=250, data=assist2009]}
  a09_bkt_250: {label: bkt 250, group: ASSISTments 2009, train: [model=bkt, task.train_learners=250, data=assist2009]}
  a15_live_10: {label: live 10, group: ASSISTments 2015, train: [model=live, task.train_learners=10, data=assist2015]}
  a15_hybrid_10: {label: hybrid 10, group: ASSISTments 2015, train: [model=hybrid, task.train_learners=10, data=assist2015]}
  a15_dkt_10: {label: dkt 10, group: ASSISTments 2015, train: [model=dkt, task.train_learners=10, data=assist2015]}
  a15_bkt_10: {label: bkt 10, group: ASSISTments 2015, train: [model=bkt, task.train_learners=10, data=assist2015]}
  a15_live_25: {label: live 25, group: ASSISTments 2015, train: [model=live, task.train_learners=25, data=assist2015]}
  a15_hybrid_25: {label: hybrid 25, group: ASSISTments 2015, train: [model=hybrid, task.train_learners=25, data=assist2015]}
  a15_dkt_25: {label: dkt 25, group: ASSISTments 2015, train: [model=dkt, task.train_learners=25, data=assist2015]}
  a15_bkt_25: {label: bkt 25, group: ASSISTments 2015, train: [model=bkt, task.train_learners=25, data=assist2015]}
  a15_live_100: {label: live 100, group: ASSISTments 2015, train: [model=live, task.train_learners=100, data=assist2015]}
  a15_hybrid_100: {label: hybrid 100, group: ASSISTments 2015, train: [model=hybrid, task.train_learners=100, data=assist2015]}
  a15_dkt_100: {label: dkt 100, group: ASSISTments 2015, train: [model=dkt, task.train_learners=100, data=assist2015]}
  a15_bkt_100: {label: bkt 100, group: ASSISTments 2015, train: [model=bkt, task.train_learners=100, data=assist2015]}
  a15_live_250: {label: live 250, group: ASSISTments 2015, train: [model=live, task.train_learners=250, data=assist2015]}
  a15_hybrid_250: {label: hybrid 250, group: ASSISTments 2015, train: [model=hybrid, task.train_learners=250, data=assist2015]}
  a15_dkt_250: {label: dkt 250, group: ASSISTments 2015, train: [model=dkt, task.train_learners=250, data=assist2015]}
  a15_bkt_250: {label: bkt 250, group: ASSISTments 2015, train: [model=bkt, task.train_learners=250, data=assist2015]}
  a17_live_10: {label: live 10, group: ASSISTments 2017, train: [model=live, task.train_learners=10, data=assist2017]}
  a17_hybrid_10: {label: hybrid 10, group: ASSISTments 2017, train: [model=hybrid, task.train_learners=10, data=assist2017]}
  a17_dkt_10: {label: dkt 10, group: ASSISTments 2017, train: [model=dkt, task.train_learners=10, data=assist2017]}
  a17_bkt_10: {label: bkt 10, group: ASSISTments 2017, train: [model=bkt, task.train_learners=10, data=assist2017]}
  a17_live_25: {label: live 25, group: ASSISTments 2017, train: [model=live, task.train_learners=25, data=assist2017]}
  a17_hybrid_25: {label: hybrid 25, group: ASSISTments 2017, train: [model=hybrid, task.train_learners=25, data=assist2017]}
  a17_dkt_25: {label: dkt 25, group: ASSISTments 2017, train: [model=dkt, task.train_learners=25, data=assist2017]}
  a17_bkt_25: {label: bkt 25, group: ASSISTments 2017, train: [model=bkt, task.train_learners=25, data=assist2017]}
  a17_live_100: {label: live 100, group: ASSISTments 2017, train: [model=live, task.train_learners=100, data=assist2017]}
  a17_hybrid_100: {label: hybrid 100, group: ASSISTments 2017, train: [model=hybrid, task.train_learners=100, data=assist2017]}
  a17_dkt_100: {label: dkt 100, group: ASSISTments 2017, train: [model=dkt, task.train_learners=100, data=assist2017]}
  a17_bkt_100: {label: bkt 100, group: ASSISTments 2017, train: [model=bkt, task.train_learners=100, data=assist2017]}
  a17_live_250: {label: live 250, group: ASSISTments 2017, train: [model=live, task.train_learners=250, data=assist2017]}
  a17_hybrid_250: {label: hybrid 250, group: ASSISTments 2017, train: [model=hybrid, task.train_learners=250, data=assist2017]}
  a17_dkt_250: {label: dkt 250, group: ASSISTments 2017, train: [model=dkt, task.train_learners=250, data=assist2017]}
  a17_bkt_250: {label: bkt 250, group: ASSISTments 2017, train: [model=bkt, task.train_learners=250, data=assist2017]}
  statics_live_10: {label: live 10, group: Statics 2011, train: [model=live, task.train_learners=10, data=statics2011]}
  statics_hybrid_10: {label: hybrid 10, group: Statics 2011, train: [model=hybrid, task.train_learners=10, data=statics2011]}
  statics_dkt_10: {label: dkt 10, group: Statics 2011, train: [model=dkt, task.train_learners=10, data=statics2011]}
  statics_bkt_10: {label: bkt 10, group: Statics 2011, train: [model=bkt, task.train_learners=10, data=statics2011]}
  statics_live_25: {label: live 25, group: Statics 2011, train: [model=live, task.train_learners=25, data=statics2011]}
  statics_hybrid_25: {label: hybrid 25, group: Statics 2011, train: [model=hybrid, task.train_learners=25, data=statics2011]}
  statics_dkt_25: {label: dkt 25, group: Statics 2011, train: [model=dkt, task.train_learners=25, data=statics2011]}
  statics_bkt_25: {label: bkt 25, group: Statics 2011, train: [model=bkt, task.train_learners=25, data=statics2011]}
  statics_live_100: {label: live 100, group: Statics 2011, train: [model=live, task.train_learners=100, data=statics2011]}
  statics_hybrid_100: {label: hybrid 100, group: Statics 2011, train: [model=hybrid, task.train_learners=100, data=statics2011]}
  statics_dkt_100: {label: dkt 100, group: Statics 2011, train: [model=dkt, task.train_learners=100, data=statics2011]}
  statics_bkt_100: {label: bkt 100, group: Statics 2011, train: [model=bkt, task.train_learners=100, data=statics2011]}
  statics_live_250: {label: live 250, group: Statics 2011, train: [model=live, task.train_learners=250, data=statics2011]}
  statics_hybrid_250: {label: hybrid 250, group: Statics 2011, train: [model=hybrid, task.train_learners=250, data=statics2011]}
  statics_dkt_250: {label: dkt 250, group: Statics 2011, train: [model=dkt, task.train_learners=250, data=statics2011]}
  statics_bkt_250: {label: bkt 250, group: Statics 2011, train: [model=bkt, task.train_learners=250, data=statics2011]}
claims:
  - text: With 25 learners, live beats DKT on each set.
    metrics: [auc]
    pairwise: true
    better: &live25 [a09_live_25, a15_live_25, a17_live_25, statics_live_25]
    than: [a09_dkt_25, a15_dkt_25, a17_dkt_25, statics_dkt_25]
  - text: With 25 learners, live beats BKT on each set.
    metrics: [auc]
    pairwise: true
    better: *live25
    than: [a09_bkt_25, a15_bkt_25, a17_bkt_25, statics_bkt_25]
  - text: With 25 learners, live beats the hybrid on each set.
    metrics: [auc]
    pairwise: true
    better: *live25
    than: [a09_hybrid_25, a15_hybrid_25, a17_hybrid_25, statics_hybrid_25]
figures:
  - {kind: grid, title: Test AUC by model and number of learners, metric: auc}
  - kind: curve
    title: ASSISTments 2009
    metric: auc
    x: learners
    series:
      live: {10: a09_live_10, 25: a09_live_25, 100: a09_live_100, 250: a09_live_250}
      hybrid: {10: a09_hybrid_10, 25: a09_hybrid_25, 100: a09_hybrid_100, 250: a09_hybrid_250}
      dkt: {10: a09_dkt_10, 25: a09_dkt_25, 100: a09_dkt_100, 250: a09_dkt_250}
      bkt: {10: a09_bkt_10, 25: a09_bkt_25, 100: a09_bkt_100, 250: a09_bkt_250}
  - kind: curve
    title: ASSISTments 2015
    metric: auc
    x: learners
    series:
      live: {10: a15_live_10, 25: a15_live_25, 100: a15_live_100, 250: a15_live_250}
      hybrid: {10: a15_hybrid_10, 25: a15_hybrid_25, 100: a15_hybrid_100, 250: a15_hybrid_250}
      dkt: {10: a15_dkt_10, 25: a15_dkt_25, 100: a15_dkt_100, 250: a15_dkt_250}
      bkt: {10: a15_bkt_10, 25: a15_bkt_25, 100: a15_bkt_100, 250: a15_bkt_250}
  - kind: curve
    title: ASSISTments 2017
    metric: auc
    x: learners
    series:
      live: {10: a17_live_10, 25: a17_live_25, 100: a17_live_100, 250: a17_live_250}
      hybrid: {10: a17_hybrid_10, 25: a17_hybrid_25, 100: a17_hybrid_100, 250: a17_hybrid_250}
      dkt: {10: a17_dkt_10, 25: a17_dkt_25, 100: a17_dkt_100, 250: a17_dkt_250}
      bkt: {10: a17_bkt_10, 25: a17_bkt_25, 100: a17_bkt_100, 250: a17_bkt_250}
  - kind: curve
    title: Statics 2011
    metric: auc
    x: learners
    series:
      live: {10: statics_live_10, 25: statics_live_25, 100: statics_live_100, 250: statics_live_250}
      hybrid: {10: statics_hybrid_10, 25: statics_hybrid_25, 100: statics_hybrid_100, 250: statics_hybrid_250}
      dkt: {10: statics_dkt_10, 25: statics_dkt_25, 100: statics_dkt_100, 250: statics_dkt_250}
      bkt: {10: statics_bkt_10, 25: statics_bkt_25, 100: statics_bkt_100, 250: statics_bkt_250}
