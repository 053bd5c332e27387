"""Model APIs, their faults, pace and prices."""
