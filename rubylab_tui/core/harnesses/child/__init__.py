"""The program that a python agent runs in. Nothing imports it."""
