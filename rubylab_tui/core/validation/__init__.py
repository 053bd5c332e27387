"""Checks values against schemas and patterns."""
