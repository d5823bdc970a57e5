from django.db import models


class Row(models.Model):
    """A row that several workers write to."""

    class Meta:
        abstract = True

    def update(self, **fields: object) -> None:
        """Write just these fields, leaving alone whatever another worker has changed."""
        type(self)._default_manager.filter(pk=self.pk).update(**fields)
        for name, value in fields.items():
            setattr(self, name, value)
