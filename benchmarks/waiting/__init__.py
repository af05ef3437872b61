"""What waiting costs, in gate and in loop-task."""
