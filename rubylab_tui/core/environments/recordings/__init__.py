"""Captures tool calls, and answers them again with the real server gone."""
