"""The worker's loop, and the runner that does the same work in one process."""
