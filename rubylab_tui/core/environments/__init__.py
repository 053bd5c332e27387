"""The world that a trial runs in: its folder, its processes and its data."""
