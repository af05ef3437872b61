"""Every decision, as a pure function of the check, the ledger's facts and `now`. Each gives its reason."""
