"""The database. Whatever it does not hold, gate does not know."""
