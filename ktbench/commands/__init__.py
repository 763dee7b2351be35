"""One module for each command, and what they share. No other code sees Hydra or OmegaConf."""
