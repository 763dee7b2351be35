"""Features of a question and of the answers before it, shared by the tracing models."""
