from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Lower

from backlog.models import BacklogItem, Repository


def known_repositories() -> QuerySet[Repository]:
    """Those that have items come first, since an agent may reach hundreds that have none."""
    has_items = Exists(BacklogItem.objects.filter(repository=OuterRef("pk")))
    return Repository.objects.order_by(has_items.desc(), Lower("name"))
