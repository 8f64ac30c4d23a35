"""Writes a view's loops as Python, and joins them to its operators."""
