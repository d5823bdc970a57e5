"""What a search reads. Only the database's triggers write these tables: see `backlog/index/`."""

from django.db import models

from backlog.models.items import BacklogItem


class SearchedText(models.Model):
    """Its id is that of the row that it copies."""

    # Folded, with a line for each field, so that no phrase runs from one into the next.
    text = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.text


class ItemText(SearchedText):
    """An item's title, description, imported key and criteria."""


class NoteText(SearchedText):
    """A note, or the id that an item was imported with. Adding one leaves the others alone."""

    item = models.ForeignKey(BacklogItem, models.DO_NOTHING, db_constraint=False, related_name="+")
