from typing import Annotated, cast

from pydantic import BaseModel, ConfigDict, Field

from backlog.items import plans
from backlog.items.fields import ItemFields
from backlog.mcp import arguments as a
from backlog.mcp.calls import caller
from backlog.mcp.shapes.items import Item
from backlog.mcp.tools import items
from backlog.queries.queue import load_queue


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str = Field(description="Any short name, by which other steps refer to it.")
    title: str
    after: list[str] | None = Field(None, description="The keys of steps to be done first.")
    repo: a.OptionalRepo = None
    description: items.Description = None
    acceptance_criteria: items.Criteria = None
    status: items.OptionalStatus = None
    branch: a.Branch = None
    priority: items.Priority = None
    labels: items.Labels = None
    blocked_by: items.Blockers = None
    assignee: items.Assignee = None

    def as_step(self) -> plans.Step:
        given = self.model_dump(exclude={"key", "after", "status"}, exclude_none=True)
        fields = cast(ItemFields, {name: value for name, value in given.items() if value != ""})
        after, status = self.after or (), self.status or "ready"
        return plans.Step(key=self.key, after=after, status=status, fields=fields)


class Plan(Item):
    steps: list[Item] = Field(description="In the order given.")


def create_plan(
    steps: Annotated[list[Step], Field(description="Each becomes an item, in any repository.")],
    title: Annotated[
        str | None, Field(description="Names the plan. Needed without item_id.")
    ] = None,
    description: Annotated[
        str | None, Field(description="Its aim, which each step is told.")
    ] = None,
    item_id: Annotated[
        int | None, Field(description="An item to make the plan, in place of a new one.")
    ] = None,
    request_id: a.RequestId = None,
    queue: Annotated[bool, Field(description="Queue every step. Each needs consent.")] = False,
    agent: a.Agent = None,
) -> Plan:
    """Make a plan and all of its steps, or nothing. The plan is done when they are. Hand your user
    its url: there they see it whole, give any missing consent, and queue it with one press."""
    plan = plans.create_plan(
        actor=caller.get(),
        steps=[step.as_step() for step in steps],
        title=title or "",
        description=description or "",
        item_id=item_id,
        request_id=request_id or "",
        queue=queue,
        agent=agent,
    )
    made = list(plan.steps.select_related("repository", "latest_session").order_by("pk"))
    waiting = load_queue(step.pk for step in made)
    return Plan.of(plan, steps=[Item.of(step, queue=waiting) for step in made])
