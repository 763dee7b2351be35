defaults: [_log]

_target_: ktbench.data.catalogue.published.GervetSplit
about:
  title: ASSISTments 2009, Gervet et al.'s split
  size: 3,114 learners, 278,336 answers
  cite: Feng, Heffernan and Koedinger 2009; https://sites.google.com/site/assistmentsdata/ Split from Gervet et al. 2020.
  terms: Do not re-identify learners or pass the data on.
download:
  folder: gervet_assist2009
  url: https://raw.githubusercontent.com/theophilee/learner-performance-prediction/a7ae193aa6957003a764aed7c95b07666fd4f1da/data/assistments09
  sha256:
    preprocessed_data_test.csv: b26a411d528e9a721a5b12b033e51e76822f247fc8e2eaa9dd87fafcb8de841e
    preprocessed_data_train.csv: 1bc38c943c4a12b5366d093529fdb2db692ccc68ae74b10297da6c3fc04f5d37
    q_mat.npz: 3175e1be67a41da872cc8ee75c175a35073fb6b71f0da1585ba7f71192aa6b06
