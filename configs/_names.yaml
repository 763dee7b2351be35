# What tables and figures call each model. To add or change one: names.mine="My model".
names:
  afm: AFM
  akt: AKT
  best_lr: Best-LR
  bkt: BKT
  das3h: DAS3H
  dimkt: DIMKT
  dkt: DKT
  dkt_plus: DKT+
  dkvmn: DKVMN
  ensemble: Ensemble
  fm: FM
  gbdt: GBDT
  hybrid: Hybrid
  hybrid_wide: Hybrid (wide)
  irt: IRT
  live: Live
  lpkt: LPKT
  marginal: Skill average
  pfa: PFA
  qikt: QIKT
  rekt: ReKT
  sakt: SAKT
  simplekt: simpleKT
  dgkt: DGKT
  need_gbdt: GBDT (need)
  need_logistic: Logistic regression
  need_majority: Majority class
  need_rule: Rule on the mean so far
  cn_random: CN-Random
  cog: Cog
  cseal: CSEAL
  cseal_ncn: CSEAL-NCN
  dqn: DQN
  gru4rec: GRU4Rec
  in_turn: Targets in turn
  knn: KNN
  mcs10: MCS-10
  mcs50: MCS-50
  one_skill: One skill
  planner: Planner
  practice: Practice model
  random_path: Random path
  focor: FOCoR
  group_popularity: Group popularity
  popularity: Popularity
