"""Windows, aggregators, patterns and tables, and the paged structures under them. Generated code calls these."""
