"""Requests that are safe to repeat: one person's `request_id` makes one item and one session."""

from collections.abc import Callable
from typing import Any, Unpack

from django.utils.text import Truncator

from backlog import limits
from backlog.agents.errors import AgentError
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.cleaning import clean_repo, clean_text
from backlog.core.lookups import find_item, find_session
from backlog.core.refusals import AgentRefused, CapReached, Conflict, Refusal
from backlog.items import edit
from backlog.items.edit import update_item
from backlog.items.fields import ItemFields
from backlog.models import AgentSession, BacklogItem, Receipt
from backlog.sessions.confirm import search
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.read import read_whole

DERIVED_TITLE = 80


def create_item(
    *, actor: Actor, request_id: str, status: str, **fields: Unpack[ItemFields]
) -> BacklogItem:
    return once(
        actor, "item", request_id, lambda: edit.create_item(actor=actor, status=status, **fields)
    )


def create_session(
    *,
    actor: Actor,
    request_id: str,
    prompt: str,
    repo: str,
    title: str = "",
    agent: str | None = None,
    branch: str = "",
    require_plan_approval: bool = False,
    open_pull_request: bool = True,
    queue: bool = False,
    model: str | None = None,
) -> AgentSession:
    """Make an item and dispatch it. A refused dispatch keeps the item, for a repeat to use."""
    prompt = clean_text(prompt, field="prompt", limit=limits.PROMPT, required=True)
    fields = ItemFields(
        title=title.strip() or Truncator(prompt.splitlines()[0]).chars(DERIVED_TITLE),
        description=_description(prompt),
        repo=clean_repo(repo),
        branch=branch,
    )
    item = once(actor, "session", request_id, lambda: edit.create_item(actor=actor, **fields))
    try:
        if first := _started(item) or _started_after_all(item):
            return first
        # A repeat may correct what the refusal was about.
        item = update_item(actor=actor, item_id=item.pk, repo=fields["repo"], branch=branch)
        return dispatch_item(
            actor=actor,
            item_id=item.pk,
            agent=agent,
            branch=branch,
            prompt=prompt,
            require_plan_approval=require_plan_approval,
            open_pull_request=open_pull_request,
            queue=queue,
            model=model,
        )
    except Refusal as refusal:
        if isinstance(refusal, Conflict | CapReached) and (first := _started(item)):
            return first  # A repeat of this request got there first.
        refusal.args = (
            f"Item {item.pk} was created, but not started. Once this is resolved, dispatch that "
            f"item or repeat this with the same request_id, rather than making another. {refusal}",
        )
        raise


def _started(item: BacklogItem) -> AgentSession | None:
    return next((each for each in item.sessions.order_by("pk") if not each.was_refused), None)


def _started_after_all(item: BacklogItem) -> AgentSession | None:
    """An agent can refuse a task and start it all the same, so look for that before a repeat."""
    for session in item.sessions.unconfirmed():
        try:
            search(session)
            if (found := find_session(session.pk)).remote_id:
                read_whole(found)
        except AgentError as error:
            raise AgentRefused(
                f"We could not check that the refused attempt did not start. {error}"
            ) from error
    return _started(item)


def _description(prompt: str) -> str:
    if len(prompt) <= limits.DESCRIPTION:
        return prompt
    notice = "\n\n(Cut here: the prompt is longer than a description can be.)"
    return prompt[: limits.DESCRIPTION - len(notice)] + notice


def repeated(actor: Actor, operation: str, request_id: str) -> BacklogItem | None:
    """What the first such request made, if there has been one."""
    receipt = Receipt.objects.filter(**_key(actor, operation, request_id)).first()
    return find_item(receipt.item_id) if receipt else None


def once(
    actor: Actor, operation: str, request_id: str, create: Callable[[], BacklogItem]
) -> BacklogItem:
    actor.require_member()
    key = _key(actor, operation, request_id)
    if not key["request_id"]:
        return create()
    with change():
        receipt = Receipt.objects.filter(**key).first()
        return find_item((receipt or Receipt.objects.create(item=create(), **key)).item_id)


def _key(actor: Actor, operation: str, request_id: str) -> dict[str, Any]:
    request_id = clean_text(request_id, field="request_id", limit=Receipt.ID_LIMIT)
    return {"user": actor.user, "operation": operation, "request_id": request_id}
