title: CSEAL (Liu et al. 2019)
cost: under 10 minutes on two cores
metrics: [effectiveness, effectiveness_se, true_effectiveness, second_effectiveness, bkt_effectiveness,
  tutored_effectiveness, prerequisites_respected, different_skills]
quick:
  - data=demo
  - data.learners=200
  - data.answers=40
  - task.steps=3
  - task.dkt_epochs=1
  - trainer.max_epochs=1
notes:
  - Effectiveness is measured in simulation, not on people.
  - In the four simulated schools, each model is fitted to the log alone. Its true_effectiveness is what it
    then teaches under the school's own laws.
  - The paper's own table could not be checked, so its claims are tested and none of its figures is shown.
  - Its expert ratings of paths need people, and are not reproduced.
  - ASSISTments 2009 stands in for the log of the paper's KES. Its copy in the catalogue has no
    sessions, so the claim that the best path length is near the median session's is not tested.
  - On KES every model that trains in epochs gets four, fewer than its default, to keep the table short.
rows:
  demo_in_turn:
    label: Targets in turn
    group: The demo school
    train: [model=in_turn, data=demo]
  demo_cn_random:
    label: CN-Random
    group: The demo school
    train: [model=cn_random, data=demo]
  demo_one_skill:
    label: One skill for all
    group: The demo school
    train: [model=one_skill, data=demo]
  demo_planner:
    label: Planner
    group: The demo school
    train: [model=planner, data=demo]
  demo_cseal:
    label: CSEAL
    group: The demo school
    train: [model=cseal, data=demo]
    quick: [model.epoch_updates=2]
  kss_log_in_turn:
    label: Targets in turn
    group: A log from KSS
    train: [model=in_turn, data=kss_log]
  kss_log_cn_random:
    label: CN-Random
    group: A log from KSS
    train: [model=cn_random, data=kss_log]
  kss_log_one_skill:
    label: One skill for all
    group: A log from KSS
    train: [model=one_skill, data=kss_log]
  kss_log_planner:
    label: Planner
    group: A log from KSS
    train: [model=planner, data=kss_log]
  kss_log_cseal:
    label: CSEAL
    group: A log from KSS
    train: [model=cseal, data=kss_log]
    quick: [model.epoch_updates=2]
  gated_in_turn:
    label: Targets in turn
    group: The gated school
    train: [model=in_turn, data=gated_school]
  gated_cn_random:
    label: CN-Random
    group: The gated school
    train: [model=cn_random, data=gated_school]
  gated_one_skill:
    label: One skill for all
    group: The gated school
    train: [model=one_skill, data=gated_school]
  gated_planner:
    label: Planner
    group: The gated school
    train: [model=planner, data=gated_school]
  gated_cseal:
    label: CSEAL
    group: The gated school
    train: [model=cseal, data=gated_school]
    quick: [model.epoch_updates=2]
  sudden_in_turn:
    label: Targets in turn
    group: A school of all-at-once learning, with no prerequisites
    train: [model=in_turn, data=gated_school, data.law=jump, data.edges=0]
  sudden_cn_random:
    label: CN-Random
    group: A school of all-at-once learning, with no prerequisites
    train: [model=cn_random, data=gated_school, data.law=jump, data.edges=0]
  sudden_one_skill:
    label: One skill for all
    group: A school of all-at-once learning, with no prerequisites
    train: [model=one_skill, data=gated_school, data.law=jump, data.edges=0]
  sudden_planner:
    label: Planner
    group: A school of all-at-once learning, with no prerequisites
    train: [model=planner, data=gated_school, data.law=jump, data.edges=0]
  sudden_cseal:
    label: CSEAL
    group: A school of all-at-once learning, with no prerequisites
    train: [model=cseal, data=gated_school, data.law=jump, data.edges=0]
    quick: [model.epoch_updates=2]
  practice_in_turn:
    label: Targets in turn
    group: The practice model of ASSISTments 2009, with a learnt graph
    train: [model=in_turn, data=assist2009]
  practice_cn_random:
    label: CN-Random
    group: The practice model of ASSISTments 2009, with a learnt graph
    train: [model=cn_random, data=assist2009]
  practice_one_skill:
    label: One skill for all
    group: The practice model of ASSISTments 2009, with a learnt graph
    train: [model=one_skill, data=assist2009]
  practice_planner:
    label: Planner
    group: The practice model of ASSISTments 2009, with a learnt graph
    train: [model=planner, data=assist2009]
  practice_cseal:
    label: CSEAL
    group: The practice model of ASSISTments 2009, with a learnt graph
    train: [model=cseal, data=assist2009]
    quick: [model.epoch_updates=2]
  kss_random_path:
    label: Random
    group: KSS, 20 steps
    train: [model=random_path, data=kss]
  kss_knn:
    label: KNN
    group: KSS, 20 steps
    train: [model=knn, data=kss]
  kss_gru4rec:
    label: GRU4Rec
    group: KSS, 20 steps
    train: [model=gru4rec, data=kss]
  kss_mcs10:
    label: MCS-10
    group: KSS, 20 steps
    train: [model=mcs10, data=kss]
  kss_mcs50:
    label: MCS-50
    group: KSS, 20 steps
    train: [model=mcs50, data=kss]
  kss_dqn:
    label: DQN
    group: KSS, 20 steps
    train: [model=dqn, data=kss]
    quick: [model.epoch_updates=2]
  kss_cn_random:
    label: CN-Random
    group: KSS, 20 steps
    train: [model=cn_random, data=kss]
  kss_cog:
    label: Cog
    group: KSS, 20 steps
    train: [model=cog, data=kss]
  kss_cseal_ncn:
    label: CSEAL-NCN
    group: KSS, 20 steps
    train: [model=cseal_ncn, data=kss]
    quick: [model.epoch_updates=2]
  kss_cseal:
    label: CSEAL
    group: KSS, 20 steps
    train: [model=cseal, data=kss]
    quick: [model.epoch_updates=2]
  kss_rich:
    label: CSEAL, richer state
    group: KSS, 20 steps
    train: [model=cseal, data=kss, model.state=rich]
    quick: [model.epoch_updates=2]
  kss_planner:
    label: Planner
    group: KSS, 20 steps
    train: [model=planner, data=kss]
  assist_random_path:
    label: Random
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=random_path, data=assist2009, task.train_in_kes=true]
  assist_knn:
    label: KNN
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=knn, data=assist2009, task.train_in_kes=true]
  assist_gru4rec:
    label: GRU4Rec
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=gru4rec, data=assist2009, task.train_in_kes=true, trainer.max_epochs=4]
  assist_mcs10:
    label: MCS-10
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=mcs10, data=assist2009, task.train_in_kes=true]
  assist_mcs50:
    label: MCS-50
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=mcs50, data=assist2009, task.train_in_kes=true]
  assist_dqn:
    label: DQN
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=dqn, data=assist2009, task.train_in_kes=true, trainer.max_epochs=4]
    quick: [model.epoch_updates=2]
  assist_cn_random:
    label: CN-Random
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=cn_random, data=assist2009, task.train_in_kes=true]
  assist_cog:
    label: Cog
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=cog, data=assist2009, task.train_in_kes=true]
  assist_cseal_ncn:
    label: CSEAL-NCN
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=cseal_ncn, data=assist2009, task.train_in_kes=true, trainer.max_epochs=4]
    quick: [model.epoch_updates=2]
  assist_cseal:
    label: CSEAL
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=cseal, data=assist2009, task.train_in_kes=true, trainer.max_epochs=4]
    quick: [model.epoch_updates=2]
  assist_in_bkt:
    label: CSEAL, trained in BKT
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=cseal, data=assist2009, task.train_in_kes=true, trainer.max_epochs=4, task.train_in_bkt=true]
    quick: [model.epoch_updates=2]
  assist_one_skill:
    label: One skill for all
    group: KES on ASSISTments 2009 with an inferred graph, 20 steps
    train: [model=one_skill, data=assist2009, task.train_in_kes=true]
  kss_early:
    label: CSEAL, 2 epochs
    group: KSS after a seventh of the training
    train: [model=cseal, data=kss, trainer.max_epochs=2]
    quick: [model.epoch_updates=2]
  kss_early_ncn:
    label: CSEAL-NCN, 2 epochs
    group: KSS after a seventh of the training
    train: [model=cseal_ncn, data=kss, trainer.max_epochs=2]
    quick: [model.epoch_updates=2]
  kss_5:
    label: CSEAL, 5 steps
    group: KSS by path length
    train: [model=cseal, data=kss, task.steps=5]
    quick: [model.epoch_updates=2]
  kss_10:
    label: CSEAL, 10 steps
    group: KSS by path length
    train: [model=cseal, data=kss, task.steps=10]
    quick: [model.epoch_updates=2]
  kss_30:
    label: CSEAL, 30 steps
    group: KSS by path length
    train: [model=cseal, data=kss, task.steps=30]
    quick: [model.epoch_updates=2]
claims:
  - text: "Ours: in the demo school, CSEAL and the planner truly beat the simple rules."
    metrics: [true_effectiveness]
    better: [demo_cseal, demo_planner]
    than: [demo_in_turn, demo_cn_random, demo_one_skill]
  - text: "Ours: fitted to a log from KSS, CSEAL and the planner truly beat the simple rules."
    metrics: [true_effectiveness]
    better: [kss_log_cseal, kss_log_planner]
    than: [kss_log_in_turn, kss_log_cn_random, kss_log_one_skill]
  - text: "Ours: in the gated school, CSEAL and the planner truly beat the simple rules."
    metrics: [true_effectiveness]
    better: [gated_cseal, gated_planner]
    than: [gated_in_turn, gated_cn_random, gated_one_skill]
  - text: "Ours: under all-at-once learning with no prerequisites, CSEAL and the planner truly beat the simple rules."
    metrics: [true_effectiveness]
    better: [sudden_cseal, sudden_planner]
    than: [sudden_in_turn, sudden_cn_random, sudden_one_skill]
  - text: "Ours: in the practice model of ASSISTments 2009, CSEAL and the planner beat one skill for all."
    metrics: [effectiveness]
    better: [practice_cseal, practice_planner]
    than: [practice_one_skill]
  - text: CSEAL beats every baseline on KSS.
    metrics: [effectiveness]
    better: [kss_cseal]
    than: [kss_random_path, kss_knn, kss_gru4rec, kss_mcs10, kss_mcs50,
      kss_dqn, kss_cn_random, kss_cog, kss_cseal_ncn]
  - text: CSEAL beats every baseline on KES of ASSISTments 2009.
    metrics: [effectiveness, second_effectiveness]
    better: [assist_cseal]
    than: [assist_random_path, assist_knn, assist_gru4rec, assist_mcs10, assist_mcs50,
      assist_dqn, assist_cn_random, assist_cog, assist_cseal_ncn]
  - text: Navigation helps on KSS.
    metrics: [effectiveness]
    better: [kss_cseal, kss_cn_random]
    than: [kss_cseal_ncn, kss_random_path]
    pairwise: true
  - text: Navigation speeds up learning on KSS.
    metrics: [effectiveness]
    better: [kss_early]
    than: [kss_early_ncn]
  - text: Navigation helps on KES of ASSISTments 2009.
    metrics: [effectiveness]
    better: [assist_cseal, assist_cn_random]
    than: [assist_cseal_ncn, assist_random_path]
    pairwise: true
  - text: Longer paths do better on KSS.
    metrics: [effectiveness]
    better: [kss_10, kss_cseal, kss_30]
    than: [kss_5, kss_10, kss_cseal]
    pairwise: true
  - text: "Ours: on KES, one skill for all beats CSEAL."
    metrics: [effectiveness]
    better: [assist_one_skill]
    than: [assist_cseal]
  - text: "Ours: trained in KES, CSEAL still beats CN-Random in the BKT simulator."
    metrics: [bkt_effectiveness]
    better: [assist_cseal]
    than: [assist_cn_random]
figures:
  - kind: history
    title: Learning with and without navigation, on KSS
    metric: train_return
    rows: [kss_cseal, kss_cseal_ncn]
  - kind: history
    title: Learning with and without navigation, on KES of ASSISTments 2009
    metric: train_return
    rows: [assist_cseal, assist_cseal_ncn]
  - kind: curve
    title: Effectiveness by path length
    metric: effectiveness
    x: steps
    series:
      KSS: {5: kss_5, 10: kss_10, 20: kss_cseal, 30: kss_30}
  - kind: panels
    title: Example paths
    rows: [kss_cseal, kss_cn_random]
