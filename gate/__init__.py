"""The scheduler is the heartbeat. The model is an exception handler with a budget."""
