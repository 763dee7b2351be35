"""Metrics, intervals, leak audits and comparisons."""
