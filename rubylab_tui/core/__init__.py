"""Everything RubyLab does, with no interface."""
