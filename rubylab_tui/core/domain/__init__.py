"""RubyLab's words as frozen, typed values."""
