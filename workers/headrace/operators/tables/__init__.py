"""Tables: in Headrace's own state, or behind the same methods in a SQL database."""
