import pytest

from backlog.importing import import_backlog, read_file

JIRA = """\
Summary,Issue key,Status,Status Category,Priority,Labels,Labels,Sprint,Comment,\
Inward issue link (Blocks)
Ship the checkout,SHOP-1,To Do,To Do,Highest,web,Cart,7,,SHOP-2
Add the cart API,SHOP-2,To Do,To Do,Low,cart,,7,01/Mar/26 9:00 AM;someone;Mind the tax,SHOP-3
Pick a database,SHOP-3,Closed,Done,Medium,,,6,,
"""


@pytest.fixture
def bring(admin):
    """Import text as a file of that name, and give the plan that was carried out."""

    def bring_(text, name="backlog.csv", *, actor=admin, **options):
        return import_backlog(actor=actor, backlog=read_file(name, text.encode()), **options)

    return bring_
