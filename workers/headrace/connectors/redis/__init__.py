"""Redis, behind the `Hashes` protocol in `state.hashes`."""
