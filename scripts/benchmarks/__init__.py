"""Speed and memory, each compared with a yardstick that is timed in the same run."""
