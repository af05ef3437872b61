"""Processes, locks, git and the rest of the machine."""
