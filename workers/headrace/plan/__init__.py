"""Names, types and keys; cuts the queries into stages."""
