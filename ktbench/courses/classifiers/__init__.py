"""The classifiers that FOCoR can end in; configs/classifier chooses one."""
