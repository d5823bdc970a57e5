from django.urls import register_converter
from django.urls.converters import IntConverter


class RowId(IntConverter):
    """A longer number names no row, and would overflow a query on a foreign key."""

    regex = "[0-9]{1,18}"


register_converter(RowId, "id")
