defaults: [_log]

_target_: ktbench.data.catalogue.eedi.Eedi
about:
  title: Eedi
  size: 1,476 learners, 201,570 answers in no order, 942 questions with text
  cite: Wang et al. 2020, arXiv 2007.12061. The texts were read from pictures by OCR and a language model, for https://github.com/ZhijieXiong/pyedmine
  terms: Believed to be CC BY-NC-ND 4.0. Check with Eedi before any other use.
downloads:
  - folder: eedi
    url: https://raw.githubusercontent.com/CUBoulder-DS/CSCI-5502-Final-Report/a2f17aba36acc23d6644a28ab1f5f8c28f4319bd/src/model_code/NeurIPSEducation2020/data_task_4
    sha256:
      valid_task_4.csv: 69b18aa3587b96e7a0d9f4855d79aff0db039e13fa59babe8c0e79dc811a127f
  - folder: eedi
    url: https://raw.githubusercontent.com/DahyeLee2232/Question_Quality_Assessment/264f893ac37a29a8d541558cc1e597edcb792eb7/data/test_data
    sha256:
      test_public_task_4_more_splits.csv: 47142c5b9ed648409c1250fe22b734cafbe74de1ff4a8b3b88d5d1814e97f17f
  - folder: eedi
    url: https://raw.githubusercontent.com/DahyeLee2232/Question_Quality_Assessment/264f893ac37a29a8d541558cc1e597edcb792eb7/data/test_data
    sha256:
      test_private_task_4_more_splits.csv: 5a3537a5dc9aae309b55299319188d815502729195c94a08c4d493558f3f276a
  - folder: eedi
    url: https://raw.githubusercontent.com/ZhijieXiong/pyedmine/11dd20f3d103a44821fee674fa0fa5a2a2a5efa2
    sha256:
      edi2020-task34-question.json: aadb6ff76af91bcd2f5ef5a46440887c176dc51c11d9e01223e8dca6e2cbf5b7
