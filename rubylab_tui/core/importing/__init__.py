"""Source -> rows of cells -> cases."""
