"""From an output to a verdict."""
