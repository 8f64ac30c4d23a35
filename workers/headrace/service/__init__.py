"""Metrics, health, the HTTP API and the console."""
