"""Merge, shuffle, commit and recovery."""
