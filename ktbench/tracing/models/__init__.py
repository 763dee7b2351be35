"""One module for each tracing model."""
