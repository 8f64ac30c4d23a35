"""Finds out what topics hold, for `headrace topics` and `headrace infer`."""
