"""The practice model for study paths: a tracer of learners, a simulator, and looking ahead in it."""
