# A DataShop student-step export, as in KDD Cup 2010.
defaults: [file]

columns:
  item: [Problem Name, Step Name]
  order: Row
skill_separator: "~~"
