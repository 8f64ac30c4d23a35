"""The figures of a whole app: each worker measures its own, and they meet in Redis."""
