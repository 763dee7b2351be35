"""Bytes to a table, and safe writing."""
