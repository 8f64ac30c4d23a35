"""Finds what holds a worker's output up, and which keys are hot."""
