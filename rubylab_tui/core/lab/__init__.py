"""The use cases that the screens and the commands share."""
