"""JSON with a JSON Schema."""
