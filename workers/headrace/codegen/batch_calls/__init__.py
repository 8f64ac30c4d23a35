"""Runs a stage that calls batch or `async` functions, as `plan/physical/batch_calls.py` plans it."""
