"""Kills gate at random moments, and looks for what that left behind."""
