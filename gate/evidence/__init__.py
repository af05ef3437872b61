"""What a probe's output says, with the secrets taken out. No clock, database or process."""
