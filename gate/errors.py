"""The one exception that people see."""


class GateError(Exception):
    """A mistake the user can correct. The message says what is wrong, where, and what to do next."""
