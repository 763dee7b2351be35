defaults: [_log]

_target_: ktbench.data.catalogue.published.RebuiltPyktSplit
about:
  title: ASSISTments 2009, pyKT's split (rebuilt)
  size: 3,852 learners, 337,415 rows
  cite: Feng, Heffernan and Koedinger 2009; https://sites.google.com/site/assistmentsdata/ Split rebuilt after pyKT (Liu et al. 2022).
  terms: Do not re-identify learners or pass the data on.
download:
  folder: assist2009_pykt
  url: https://raw.githubusercontent.com/HarperLi680/knowledge-tracing-main/ae4fbb97d8fdf7ef9475bbe2970ab6f048d401fd/data/processed/train/tabular
  sha256:
    converted_fold_0.csv: 01821116e3b1da435c652eb5ac22143178b1103c755497e52155fb2ebd56506f
    converted_fold_1.csv: fb07178e5c959446e582ed5a2dac38955e247920262274fce25fd6bd0fa2fb56
    converted_fold_2.csv: c14cde921d81ad21c2984c085b08a260f0229db5c2ecb6558fbdda48f0011393
    converted_fold_3.csv: 59ac7d6e06c37984d15366b1f9eaa8a8563226333e2e02272bf275dcd099d0bb
    converted_fold_4.csv: 9d13b28860b39d506771fe4035677a2f8a97d2ec98a75050138c25bfbb3aec29
    converted_fold_5.csv: b5f21cdd91d86f6951a217bdbc89e4e8faaa4f545d93e14c73325a7b9e648642
