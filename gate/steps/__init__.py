"""The steps that a tick and a heartbeat are made of."""
