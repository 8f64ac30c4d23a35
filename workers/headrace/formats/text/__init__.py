"""Lines of text, patterns and templates."""
