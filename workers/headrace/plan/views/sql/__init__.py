"""Binds a view's SQL to relations. SQLGlot only parses: names, types and subqueries are resolved here."""
