"""`Roster`: a class of learners, followed answer by answer."""
