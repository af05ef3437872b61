"""Reasons to doubt a patch that makes the probe pass."""

from gate.repair.guard.rules import Guard

__all__ = ["Guard"]
