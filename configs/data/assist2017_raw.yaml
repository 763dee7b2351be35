# ASSISTments 2017 as published, with its four rescaled affect estimates.
defaults: [file]

columns:
  time: startTime
  order: action_num
  frustration: RES_FRUSTRATED
  boredom: RES_BORED
  confusion: RES_CONFUSED
  concentration: RES_CONCENTRATING
no_skill: noskill
