"""How to call each kind of program, and how to read what it prints."""
