"""Replaces secrets and customer data in text with numbered placeholders."""

from gate.evidence.redact.redactor import PLACEHOLDER, Redactor

__all__ = ["PLACEHOLDER", "Redactor"]
