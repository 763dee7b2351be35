title: Deep knowledge tracing (Piech et al. 2015)
cost: about 6 minutes on two cores
metrics: [auc, acc]
quick: [data=demo, data.learners=40, data.answers=30, trainer.max_epochs=1, task.audit=0]
notes:
  - The paper's third data set, Khan Academy's, is private, and nothing stands in for it.
rows:
  piech_marginal: &piech
    label: Marginal
    group: The paper's ASSISTments files
    train: [model=marginal, data=assist2009_piech]
    published: {auc: 0.62}
    source: Piech et al. 2015, Table 1
    differs: The same test file; a fifth of the training learners are held out for validation.
  piech_bkt:
    <<: *piech
    label: BKT
    train: [model=bkt, data=assist2009_piech]
    published: {auc: 0.67}
  piech_dkt:
    <<: *piech
    label: DKT
    train: [model=dkt, model.flat_share=0, data=assist2009_piech]
    published: {auc: 0.86}
    differs: As above, and our default LSTM of 64 in place of the paper's 200.
  simulated_marginal: &simulated
    label: Marginal
    group: Simulated-5
    train: [model=marginal, data=simulated5]
  simulated_bkt:
    <<: *simulated
    label: BKT
    train: [model=bkt, data=simulated5]
    published: {auc: 0.54}
    source: Piech et al. 2015, Table 1
    differs: Each exercise is its own skill and is met once, so our BKT learns only its difficulty.
  simulated_dkt: &simulated_dkt
    <<: *simulated
    label: DKT (v0)
    train: [model=dkt, model.flat_share=0, data=simulated5]
    published: {auc: 0.75}
    source: Piech et al. 2015, Table 1
    differs: One of the simulations, 1,600 training learners, and an LSTM of 64.
  simulated_dkt_1:
    <<: *simulated_dkt
    label: DKT (v1)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.version=1]
  simulated_dkt_2:
    <<: *simulated_dkt
    label: DKT (v2)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.version=2]
  simulated_dkt_3:
    <<: *simulated_dkt
    label: DKT (v3)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.version=3]
  simulated_dkt_4:
    <<: *simulated_dkt
    label: DKT (v4)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.version=4]
  shuffled_dkt: &shuffled_dkt
    label: DKT, shuffled (v0)
    group: Simulated-5, shuffled
    train: [model=dkt, model.flat_share=0, data=simulated5, data.shuffle=true]
    differs: Not in the paper. Each learner's answers are in a random order, as a control for the influences.
  shuffled_dkt_1:
    <<: *shuffled_dkt
    label: DKT, shuffled (v1)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.shuffle=true, data.version=1]
  shuffled_dkt_2:
    <<: *shuffled_dkt
    label: DKT, shuffled (v2)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.shuffle=true, data.version=2]
  shuffled_dkt_3:
    <<: *shuffled_dkt
    label: DKT, shuffled (v3)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.shuffle=true, data.version=3]
  shuffled_dkt_4:
    <<: *shuffled_dkt
    label: DKT, shuffled (v4)
    train: [model=dkt, model.flat_share=0, data=simulated5, data.shuffle=true, data.version=4]
  notebook:
    label: The notebook's recipe
    group: ASSISTments 2009
    train: [experiment=dkt_notebook]
    published: {auc: 0.8095, acc: 0.7687}
    source: The notebook's last epoch
    differs: Another draw of the 80/20 split, and batches of windows of like length.
  leak_free:
    label: DKT, leak-free
    group: ASSISTments 2009
    train: [model=dkt, model.flat_share=0, data=assist2009]
    folds: [0, 1, 2, 3, 4]
    published: {auc: 0.7541}
    source: pyKT (Liu et al. 2022)
    quoted: true
    differs: Other folds of the learners.
claims:
  - text: DKT beats BKT and the marginal on ASSISTments.
    metrics: [auc]
    better: [piech_dkt]
    than: [piech_bkt, piech_marginal]
  - text: DKT beats BKT on Simulated-5.
    metrics: [auc]
    better: [simulated_dkt]
    than: [simulated_bkt]
figures:
  - kind: concepts
    title: DKT's influences against the five concepts of Simulated-5
    rows: [simulated_dkt, simulated_dkt_1, simulated_dkt_2, simulated_dkt_3, simulated_dkt_4,
      shuffled_dkt, shuffled_dkt_1, shuffled_dkt_2, shuffled_dkt_3, shuffled_dkt_4]
    published: >-
      Piech et al. 2015 (section 6.2 and Figure 4) report a perfect clustering, which would be an
      index of 1. They show it in a drawing, and give no number. In the published files everyone
      meets the exercises in one order, so DKT never sees most of them as a first answer. The shuffled
      rows, which are not the paper's setting, remove that.
