defaults: [_log]

_target_: ktbench.data.catalogue.published.Simulated5
version: 0  # which of five simulations, 0 to 4
shuffle: false  # put each learner's answers in a random order; in the files all have the same
about:
  title: Simulated-5
  size: 4,000 simulated learners, 200,000 answers
  cite: Piech et al. 2015
  terms: None stated.
  simulated: true
download:
  folder: simulated5
  url: https://raw.githubusercontent.com/chrispiech/DeepKnowledgeTracing/5973a6ce805fec7472fc5c02d4d98989abf7f3ad/data/synthetic
  sha256:
    naive_c5_q50_s4000_v0.csv: e1c74951d8dfd252a4a39a782285fde4f91c67eee4c26eb11f4fd2528ccbc314
    naive_c5_q50_s4000_v1.csv: d6c641e8bd96c2e995341b1b9d29d9b5c8b53b6c4d201af62f240b449e088335
    naive_c5_q50_s4000_v2.csv: e5aa9e79699ad08e4abed61491391c052b55b1eb2958814313b3899479021e80
    naive_c5_q50_s4000_v3.csv: 1152bc1fc847a5e91fbc8df7682aa189dcfcb74685b2c0b6afdf76b43b4696bf
    naive_c5_q50_s4000_v4.csv: f5d0d1108df1ee9f045a5b1c7505f049b95907e31acfd8c9c5deed44cf582a85
