"""Writes the pages of the manual that list what is built in."""
