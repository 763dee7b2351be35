"""The ways that FOCoR can choose its features; configs/selector chooses one."""
