# Loaded with Django, so that @shared_task binds to this application.
from dispatcher.celery import app as celery_app

__all__ = ["celery_app"]
