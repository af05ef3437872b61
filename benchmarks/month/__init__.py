"""A simulated month, in which gate and three simpler watchers meet the same failures."""
