from typing import Annotated

from mcp.server.mcpserver import Context
from pydantic import Field

from backlog.core.lookups import find_session
from backlog.items import once
from backlog.mcp import arguments as a
from backlog.mcp.calls import caller, in_thread
from backlog.mcp.shapes.sessions import SessionDetail
from backlog.mcp.waiting import wait
from backlog.sessions import dispatch
from backlog.sessions.draft import warnings_about

PlanApproval = Annotated[bool, Field(description="Make the agent wait for approve_plan.")]
PullRequest = Annotated[bool, Field(description="Have the agent open a pull request at the end.")]
Model = Annotated[
    str | None, Field(description="As the agent names it. Else the repository's, then the agent's.")
]
Queue = Annotated[
    bool, Field(description="Wait in the queue, rather than fail at a cap or a blocker.")
]


async def dispatch_item(
    context: Context,
    item_id: a.ItemId,
    agent: a.Agent = None,
    branch: a.Branch = None,
    prompt: Annotated[
        str | None, Field(description="Replaces the prompt that is made from the item's text.")
    ] = None,
    require_plan_approval: PlanApproval = False,
    open_pull_request: PullRequest = True,
    queue: Queue = False,
    wait_seconds: a.WaitSeconds = 0,
    model: Model = None,
) -> SessionDetail:
    """Hand a ready item to a coding agent. This sends the repository's contents to that
    agent, and uses a slot and some of the daily quota. Without a person's consent it fails with a
    URL to give your user. Follow the session with wait_for_session."""
    session = await in_thread(
        lambda: dispatch.dispatch_item(
            actor=caller.get(),
            item_id=item_id,
            agent=agent,
            branch=branch or "",
            prompt=prompt or "",
            require_plan_approval=require_plan_approval,
            open_pull_request=open_pull_request,
            queue=queue,
            model=model or None,
        )
    )
    return await _follow(session.pk, wait_seconds, context)


async def create_session(
    context: Context,
    prompt: Annotated[str, Field(description="The whole task. The agent sees nothing else.")],
    repo: a.Repo,
    title: Annotated[str | None, Field(description="Else the prompt's first line.")] = None,
    request_id: a.RequestId = None,
    agent: a.Agent = None,
    branch: a.Branch = None,
    require_plan_approval: PlanApproval = False,
    open_pull_request: PullRequest = True,
    queue: Queue = False,
    wait_seconds: a.WaitSeconds = 0,
    model: Model = None,
) -> SessionDetail:
    """Make an item from a prompt and dispatch it, under the same rules as dispatch_item. If the
    dispatch is refused, the item stays and the error names it: repeat the call with the same
    request_id, or use dispatch_item."""
    session = await in_thread(
        lambda: once.create_session(
            actor=caller.get(),
            request_id=request_id or "",
            prompt=prompt,
            repo=repo,
            title=title or "",
            agent=agent,
            branch=branch or "",
            require_plan_approval=require_plan_approval,
            open_pull_request=open_pull_request,
            queue=queue,
            model=model or None,
        )
    )
    return await _follow(session.pk, wait_seconds, context)


async def _follow(session_id: int, wait_seconds: float, context: Context) -> SessionDetail:
    session = await in_thread(lambda: find_session(session_id))
    warnings = await in_thread(lambda: warnings_about(session.item) if session.item else [])
    detail = await wait(session, wait_seconds, context)
    return detail.model_copy(update={"warnings": warnings})
