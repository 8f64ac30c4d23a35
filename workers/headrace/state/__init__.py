"""Keyed state: in memory, or a cache in front of Redis. External SQL tables."""
