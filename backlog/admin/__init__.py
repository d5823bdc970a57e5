"""The board's settings."""
