"""Background work. The database is the queue; Celery only wakes these functions."""
