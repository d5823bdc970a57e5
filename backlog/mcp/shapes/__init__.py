"""What tools return, by subject."""
