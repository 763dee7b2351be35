defaults: [_log]

_target_: ktbench.data.catalogue.published.GervetSplit
about:
  title: Statics 2011, Gervet et al.'s split
  size: 282 learners, 189,297 answers
  cite: PSLC DataShop, https://pslcdatashop.web.cmu.edu/ Split from Gervet et al. 2020.
  terms: Research use; do not distribute.
download:
  folder: gervet_statics
  url: https://raw.githubusercontent.com/theophilee/learner-performance-prediction/a7ae193aa6957003a764aed7c95b07666fd4f1da/data/statics
  sha256:
    preprocessed_data_test.csv: 9707714f5a522399264b837e050f5e0f5b3fd15b1320bc2f8dde3ea47385e3b3
    preprocessed_data_train.csv: ecdad6082f1cd6d7dee4ed477138967cc046f9d20c2a9f278949df87ea183df5
    q_mat.npz: 03fc17339aa4f0b56963bb810143fdf281b313e467a174c067e927314fba1558
