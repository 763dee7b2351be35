"""The validated tables, and the sources that they are read from."""
