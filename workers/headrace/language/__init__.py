"""Text to syntax tree. Both spellings give one tree."""
