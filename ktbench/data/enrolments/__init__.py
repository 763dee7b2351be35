"""Who took which course: the validated tables, and their sources."""
