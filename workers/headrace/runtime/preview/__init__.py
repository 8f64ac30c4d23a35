"""Runs a topology on live topics as one slot of a worker, with all that a worker would write kept in memory."""
