"""Keeping items in step with a forge's issues. `sessions/linked_issue.py` takes in each change."""
