title: FOCoR (Wang, Chen and Li 2022)
cost: about 4 minutes on two cores
metrics: [log_loss, precision, recall, f1, auc, recall@1, recall@10]
quick: [data=demo, data.learners=60, trainer.max_epochs=1]
notes:
  - The paper's table of 437,616 rows is private. OULAD stands in for it, split by student.
  - The figures of its tables were not available, so the claims of its text are tested instead.
  - The rows of the paper's pipeline have first-order features only. Each filter keeps half of them.
  - Those rows use protected columns such as gender and age, as the paper does (task.use_protected=true). Ours leave them out, unless they say so.
rows:
  fsbga:
    label: FSBGA
    group: Selectors, before LightGBM
    train: [experiment=focor_paper, data=oulad]
    quick: &short [model.selector.max_generations=1, model.selector.trees=3]
  mutual_information:
    label: Mutual information
    group: Selectors, before LightGBM
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, model.classifier.goss=true, selector=mutual_information]
  f_test:
    label: F-test
    group: Selectors, before LightGBM
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, model.classifier.goss=true, selector=f_test]
  lightgbm_all:
    label: No selection
    group: Selectors, before LightGBM
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, model.classifier.goss=true, selector=none]
  xgboost_all:
    label: XGBoost
    group: Other classifiers, without and with FSBGA
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, classifier=xgboost, selector=none]
  xgboost_fsbga:
    label: XGBoost with FSBGA
    group: Other classifiers, without and with FSBGA
    train: [experiment=focor_first_order, data=oulad, classifier=xgboost]
    quick: *short
  decision_tree_all:
    label: Decision tree
    group: Other classifiers, without and with FSBGA
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, classifier=decision_tree, selector=none]
  decision_tree_fsbga:
    label: Decision tree with FSBGA
    group: Other classifiers, without and with FSBGA
    train: [experiment=focor_first_order, data=oulad, classifier=decision_tree]
    quick: *short
  random_forest_all:
    label: Random forest
    group: Other classifiers, without and with FSBGA
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, classifier=random_forest, selector=none]
  random_forest_fsbga:
    label: Random forest with FSBGA
    group: Other classifiers, without and with FSBGA
    train: [experiment=focor_first_order, data=oulad, classifier=random_forest]
    quick: *short
  logistic_all:
    label: Logistic regression
    group: Other classifiers, without and with FSBGA
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, classifier=logistic, selector=none]
  logistic_fsbga:
    label: Logistic regression with FSBGA
    group: Other classifiers, without and with FSBGA
    train: [experiment=focor_first_order, data=oulad, classifier=logistic]
    quick: *short
  dnn_all:
    label: DNN
    group: Other classifiers, without and with FSBGA
    train: [model=focor, data=oulad, task.use_protected=true, model.crosses=0, classifier=dnn, selector=none]
  dnn_fsbga:
    label: DNN with FSBGA
    group: Other classifiers, without and with FSBGA
    train: [experiment=focor_first_order, data=oulad, classifier=dnn]
    quick: *short
    published: {precision: 0.84}
    source: Wang, Chen and Li 2022, in the text
    differs: Other data, and our own network. The text may mean the network without FSBGA.
  focor:
    label: FOCoR with crosses (the default)
    group: Ours, on OULAD
    train: [model=focor, data=oulad]
    quick: *short
  with_protected:
    label: The default, with protected columns
    group: Ours, on OULAD
    train: [model=focor, data=oulad, task.use_protected=true]
    quick: *short
  no_crosses:
    label: The default without crosses
    group: Ours, on OULAD
    train: [model=focor, data=oulad, model.crosses=0]
    quick: *short
  popularity:
    label: Popularity
    group: Ours, on OULAD
    train: [model=popularity, data=oulad]
  group_popularity:
    label: Popularity within a group
    group: Ours, on OULAD
    train: [model=group_popularity, data=oulad]
  planted:
    label: FOCoR
    group: A simulated table of the paper's size
    train: [model=focor, data=planted]
    quick: *short
  planted_set:
    label: The planted features alone
    group: A simulated table of the paper's size
    train: [experiment=focor_planted_set]
    quick: [model.selector.features=null]
  university:
    label: FOCoR
    group: A simulated university
    train: [model=focor, data=university]
    quick: *short
  university_groups:
    label: Popularity within programme and year
    group: A simulated university
    train: [model=group_popularity, data=university, "model.group_by=[programme,year]"]
claims:
  - text: FSBGA beats mutual information on every metric.
    metrics: [log_loss, precision, recall, f1, auc]
    better: [fsbga]
    than: [mutual_information]
  - text: FSBGA beats the F-test on every metric.
    metrics: [log_loss, precision, recall, f1, auc]
    better: [fsbga]
    than: [f_test]
    published: log loss −49%, AUC +75%
  - text: FSBGA lowers the log loss of every classifier but the DNN.
    metrics: [log_loss]
    better: [fsbga, xgboost_fsbga, decision_tree_fsbga, random_forest_fsbga, logistic_fsbga]
    than: [lightgbm_all, xgboost_all, decision_tree_all, random_forest_all, logistic_all]
    pairwise: true
  - text: FSBGA does not lower the log loss of the DNN.
    metrics: [log_loss]
    better: [dnn_all]
    than: [dnn_fsbga]
  - text: With FSBGA, LightGBM has the best F1.
    metrics: [f1]
    better: [fsbga]
    than: [xgboost_fsbga, decision_tree_fsbga, random_forest_fsbga, logistic_fsbga, dnn_fsbga]
figures:
  - kind: roc
    title: ROC by selector
    rows: [fsbga, mutual_information, f_test, lightgbm_all]
  - kind: roc
    title: ROC by classifier, with FSBGA
    rows: [fsbga, xgboost_fsbga, decision_tree_fsbga, random_forest_fsbga, logistic_fsbga, dnn_fsbga]
  - kind: roc
    title: ROC by classifier, without FSBGA
    rows: [lightgbm_all, xgboost_all, decision_tree_all, random_forest_all, logistic_all, dnn_all]
  - kind: panels
    title: Fitness by generation
    rows: [fsbga, focor, planted]
