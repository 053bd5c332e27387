"""Runs, results and traces in SQLite."""
