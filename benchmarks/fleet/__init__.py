"""Many hosts on one PostgreSQL ledger."""
