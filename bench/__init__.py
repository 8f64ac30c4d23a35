"""The benchmark. `python -m bench --help` lists its sections, and docs/performance.md gives the method."""
