"""The one Lightning loop and the one LightGBM wrapper."""
