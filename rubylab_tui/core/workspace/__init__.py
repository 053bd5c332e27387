"""Agents, suites and settings as files."""
