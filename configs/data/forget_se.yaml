defaults: [_log]

_target_: ktbench.data.catalogue.published.ForgetSE
threshold: 0.5  # the lowest partial credit that counts as right
about:
  title: FORGET-SE
  size: 186 learners, 10,873 answers
  cite: Sha, Nunes and Chen 2025; https://github.com/alyssa-sha/FORGET-SE
  terms: CC BY 4.0.
download:
  folder: forget_se
  url: https://raw.githubusercontent.com/alyssa-sha/FORGET-SE/012f4ca56155140f5e5017dd336e4f9a5c5f249c
  sha256:
    forget_se.csv: 7aefdfeb3f68614b07b6953bd101d2252b675ba8bc19d159c6664174bf3ec9a3
