"""GitHub, on github.com and in both of its Enterprise forms."""
