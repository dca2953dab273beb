"""From the user's arguments to stacks of samples, and back to a table."""
