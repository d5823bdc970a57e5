"""Backlog files: bytes to plain records, and back."""
