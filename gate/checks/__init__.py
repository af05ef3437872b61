"""What a check is: its options, its schedule and its files."""
