"""Speed and memory as ratios from one run. Each module with a `measure` function is a section."""
