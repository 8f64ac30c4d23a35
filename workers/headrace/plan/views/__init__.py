"""Plans `CREATE VIEW`: `sql` binds the text to relations, `rules` rewrite them, and `lower` gives a `circuit`."""
