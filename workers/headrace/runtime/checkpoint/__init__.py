"""Commit and recovery."""
