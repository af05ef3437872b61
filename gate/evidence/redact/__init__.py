"""Replaces secrets and customer data in text with numbered placeholders."""

from gate.evidence.redact.redactor import Redactor
from gate.evidence.redact.text import PLACEHOLDER

__all__ = ["PLACEHOLDER", "Redactor"]
