import pytest

from backlog.items.edit import create_item
from backlog.queries.board import PAGE, Filters, columns, page_below
from backlog.states import Status


def ready(**filters):
    return columns(sizes={Status.READY: PAGE}, filters=Filters(**filters))[0]


def titles(page):
    return [card.item.title for card in page.cards]


def test_search_and_filters_narrow_the_cards_and_the_count(member):
    cart = create_item(
        actor=member, title="Cart", description="100% Überfällig", repo="acme/shop", labels=["bug"]
    )
    create_item(actor=member, title="Docs", repo="acme/docs", assignee="member")
    for filters, expected in [
        ({"q": "cART 100"}, ["Cart"]),
        ({"q": "%"}, ["Cart"]),
        ({"q": "überfällig"}, ["Cart"]),
        ({"q": f"#{cart.pk}"}, ["Cart"]),
        ({"q": "9" * 30}, []),
        ({"repo": "ACME/docs"}, ["Docs"]),
        ({"label": "bug"}, ["Cart"]),
        ({"assignee": "member"}, ["Docs"]),
        ({"label": "bug", "q": "docs"}, []),
    ]:
        page, total = ready(**filters)
        assert (titles(page), total) == (expected, len(expected)), filters


@pytest.mark.parametrize("words", ["", "card"])
def test_pages_cover_a_column_once_even_when_positions_tie(make_item, words):
    items = [make_item(f"Card {n}", position=-(n // 7)) for n in range(2 * PAGE + 1)]
    expected = [item.title for item in sorted(items, key=lambda item: item.position)]
    page, total = ready(q=words)
    seen = titles(page)
    while page.has_more:
        page = page_below(
            status=Status.READY,
            position=page.last.position,
            item_id=page.last.pk,
            filters=Filters(q=words),
        )
        seen += titles(page)
    assert (seen, total) == (expected, len(expected))
