"""Whatever a service answers, its client gives a value or an AgentError."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backlog.agents.errors import AgentError, Delivery
from tests.properties.agents import CLOUDS
from tests.properties.conversations import record_all
from tests.properties.strategies import any_json, mutations_of, text_of

SERVICES = (*CLOUDS, "github")

header_names = st.sampled_from(
    ["content-type", "etag", "link", "location", "retry-after", "x-ratelimit-reset"]
)
header_values = text_of("<", '>; rel="next"', "9" * 30, "1", "Mon, 01 Jan ", " 00:00 ", "é").map(
    lambda text: text.encode("latin-1", errors="replace").decode("latin-1")
)
complaints = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(["status", "code", "message", "errors"], any_json)
)


@pytest.fixture(scope="module")
def conversations():
    return record_all()


def spoiled(reply):
    bodies = st.builds(lambda body: replace(reply, body=body), mutations_of(reply.body))
    refusals = st.builds(
        lambda status, headers, body: replace(
            reply, status=status, headers=reply.headers | headers, body=body
        ),
        st.sampled_from([200, 204, 301, 304, 307, 400, 401, 403, 404, 409, 410, 422, 429, 503]),
        st.dictionaries(header_names, header_values, max_size=2),
        st.just(reply.body) | any_json | complaints | st.fixed_dictionaries({"error": complaints}),
    )
    return st.sampled_from([bodies, bodies, bodies, refusals]).flatmap(lambda kind: kind)


@pytest.mark.parametrize("service", SERVICES)
def test_the_recorded_answers_are_good_ones(conversations, service):
    for conversation in conversations[service]:
        assert conversation.replies
        conversation.replay(conversation.replies)


@pytest.mark.parametrize("service", SERVICES)
@given(data=st.data())
def test_one_spoiled_answer_gives_a_value_or_a_typed_error(conversations, service, data):
    conversation = data.draw(st.sampled_from(conversations[service]))
    replies = list(conversation.replies)
    at = data.draw(st.integers(0, len(replies) - 1))
    replies[at] = data.draw(spoiled(replies[at]))

    with suppress(AgentError):
        repr(conversation.replay(replies))


@pytest.mark.parametrize("agent", CLOUDS)
@given(data=st.data())
def test_an_accepted_create_is_never_taken_for_one_that_did_not_start(conversations, agent, data):
    create = next(each for each in conversations[agent] if each.name == "create")
    [accepted] = create.replies
    garbled = replace(accepted, body=data.draw(mutations_of(accepted.body)))

    try:
        created = create.replay([garbled])
    except AgentError as error:
        outcome = error.delivery
    else:
        outcome = bool(created.id)
    assert outcome in (True, Delivery.UNKNOWN)
