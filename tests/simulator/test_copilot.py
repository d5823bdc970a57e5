from datetime import UTC, datetime
from inspect import signature

import pytest
from githubkit_schemas.latest import models
from githubkit_schemas.v2026_03_10.rest.agent_tasks import AgentTasksClient

from backlog.agents.copilot import PROFILE
from backlog.agents.protocol import Connection
from backlog.agents.types import Task
from backlog.simulator.copilot import CopilotSimulator

TASKS = "/agents/repos/acme/shop/tasks"


@pytest.fixture
def sim(clock):
    with CopilotSimulator() as simulator:
        simulator.add_source("acme/shop", default_branch="trunk", branches=["trunk", "dev"])
        yield simulator


@pytest.fixture
def http(http, sim):
    http.headers["Authorization"] = f"Bearer {sim.key}"
    return http


@pytest.fixture
def create(http, sim):
    def create(prompt="Fix the cart", **fields):
        http.post(TASKS, json={"prompt": prompt, **fields}).raise_for_status()
        return sim.sessions[-1]

    return create


def conforms(model, document):
    """Whether GitHub's schema takes the document, and knows every field in it."""
    parsed = model.model_validate(document)
    return parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == document


def test_answers_follow_githubs_schema(http, sim):
    created = http.post(TASKS, json={"prompt": "Fix", "create_pull_request": True})
    assert created.status_code == 201
    assert conforms(models.AgentsReposOwnerRepoTasksPostResponse201, created.json())
    [task] = sim.sessions
    for step in (task.work, task.open_draft, task.ask, task.complete, task.fail, task.archive):
        step()
        read = http.get(f"/agents/tasks/{task.id}").json()
        assert conforms(models.AgentsTasksTaskIdGetResponse200, read)
        assert conforms(models.AgentsTasksGetResponse200, http.get("/agents/tasks").json())

    refusal = http.post(TASKS, json={})
    assert refusal.status_code == 422
    assert conforms(models.AgentsReposOwnerRepoTasksPostResponse422, refusal.json())
    [repo] = http.get("/user/repos").json()
    assert models.Repository.model_validate(repo).full_name == "acme/shop"


def test_the_clients_requests_follow_githubs_schema(sim):
    agent = PROFILE.connect(Connection(base_url=sim.url, key=sim.key))
    sim.open_pull("acme/shop", head="fix")
    sim.add_session().archive()
    task = Task(marker="m", repo="acme/shop", branch="", title="", prompt="Fix", head_branch="fix")
    agent.create(task)
    assert conforms(models.AgentsReposOwnerRepoTasksPostBody, sim.calls[-1].body)

    agent.find(task, sent_at=datetime.now(UTC))
    sent = {name for call in sim.calls if call.name == "list_sessions" for name in call.query}
    assert (
        {"since", "is_archived"} <= sent <= set(signature(AgentTasksClient.list_tasks).parameters)
    )


def test_the_prompt_shows_late_and_only_in_a_single_read(http, sim, create, clock):
    task = create("A title\nA secret marker")
    assert http.get(f"/agents/tasks/{task.id}").json()["sessions"] == []
    clock.shift(sim.session_delay)
    assert "secret marker" in http.get(f"/agents/tasks/{task.id}").text
    assert "secret marker" not in http.get("/agents/tasks").text


def test_the_pull_artifact_is_a_database_id(http, create):
    task = create(create_pull_request=True)
    task.open_draft()
    artifact = http.get(f"/agents/tasks/{task.id}").json()["artifacts"][-1]
    assert (artifact["data"], task.pull.draft) == ({"id": task.pull.id}, True)
    assert http.get(f"/repos/acme/shop/pulls/{task.pull.id}").status_code == 404


def test_no_pull_request_is_opened_unless_asked_for(sim, create):
    create().complete()
    assert sim.pulls == []


@pytest.mark.parametrize(
    ("is_open", "base", "taken_over"),
    [(True, "dev", True), (False, "dev", False), (True, "trunk", False)],
)
def test_head_ref_counts_only_with_its_open_pull_request(sim, create, is_open, base, taken_over):
    pull = sim.open_pull("acme/shop", head="fix", base="dev")
    if not is_open:
        pull.close()
    sha = pull.head_sha
    task = create(head_ref="fix", base_ref=base, create_pull_request=True)
    task.complete()
    assert (task.pull is pull, pull.head_sha != sha) == (taken_over, taken_over)


def test_lists_go_by_last_update_unless_told_otherwise(http, create, clock):
    first = create()
    clock.shift(60)
    second = create()
    clock.shift(60)
    first.work()

    def listed(**params):
        return [task["id"] for task in http.get("/agents/tasks", params=params).json()["tasks"]]

    assert listed() == listed(sort="created_at", direction="asc") == [first.id, second.id]
    assert listed(since=first.updated_at.isoformat()) == [first.id]
    assert listed(state="queued,failed") == [second.id]


@pytest.mark.parametrize(
    "body", [{"prompt": ""}, {"prompt": "Fix", "title": "Fix"}, {"prompt": "Fix", "base_ref": 1}]
)
def test_a_bad_create_starts_nothing(http, sim, body):
    assert (http.post(TASKS, json=body).status_code, sim.sessions) == (422, [])


@pytest.mark.parametrize(
    ("tag", "state", "drafts"),
    [
        ("", "completed", [False]),
        ("[sim:hang]", "in_progress", [True]),
        ("[sim:ask]", "waiting_for_user", []),
        ("[sim:fail]", "failed", []),
    ],
)
def test_the_autopilot_takes_the_prompts_course(sim, create, clock, tag, state, drafts):
    sim.autopilot = 1
    bystander = sim.add_session()
    task = create(f"Fix the cart {tag}", create_pull_request=True)
    clock.shift(6)
    assert [pull.draft for pull in sim.pulls] == drafts
    assert (task.state, bystander.state) == (state, "in_progress")

    clock.shift(60)
    assert [bool(pull.merged_at) for pull in sim.pulls] == [not draft for draft in drafts]
