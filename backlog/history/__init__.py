"""Sessions that were started elsewhere, and copies of an account's history."""
