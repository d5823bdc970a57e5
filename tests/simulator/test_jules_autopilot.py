import shutil
import subprocess
import sys

import httpx
import pytest


@pytest.fixture
def run(sim, create, clock):
    """Create a session, and give it time to get as far as it can by itself."""
    sim.autopilot = 5

    def run(prompt="Fix the cart", **fields):
        create(prompt, **fields).raise_for_status()
        clock.shift(30)
        return sim.sessions[-1]

    return run


def test_a_run_takes_six_steps_and_moves_only_its_own_session(sim, http, create, clock):
    sim.autopilot = 5
    foreign = sim.add_session(state="QUEUED")
    name = create(automationMode="AUTO_CREATE_PR").json()["name"]
    states = []
    for _ in range(7):
        states.append(http.get(name).json()["state"])
        clock.shift(5)
    assert states == ["QUEUED", "PLANNING", *["IN_PROGRESS"] * 4, "COMPLETED"]
    assert [list(output) for output in http.get(name).json()["outputs"]] == [
        ["changeSet"],
        ["pullRequest"],
    ]
    assert foreign.state == "QUEUED"


def test_a_run_waits_for_approval_and_for_a_reply(run, http, clock):
    session = run("[sim:ask]", requirePlanApproval=True)
    for state, verb, body in (
        ("AWAITING_PLAN_APPROVAL", "approvePlan", {}),
        ("AWAITING_USER_FEEDBACK", "sendMessage", {"prompt": "Remove it"}),
    ):
        assert http.get(session.name).json()["state"] == state
        http.post(f"{session.name}:{verb}", json=body)
        clock.shift(30)
    assert http.get(session.name).json()["state"] == "COMPLETED"
    assert session.pull_request_url is None


@pytest.mark.parametrize(
    ("prompt", "state", "logged"),
    [
        ("[sim:fail]", "FAILED", "could not be set up"),
        ("[sim:hang]", "IN_PROGRESS", "26 passed"),
        ("See https://example.com/spec", "COMPLETED", "Read https://example.com/spec"),
    ],
)
def test_the_prompt_steers_the_run(run, http, prompt, state, logged):
    session = run(prompt)
    assert session.state == state
    assert logged in http.get(f"{session.name}/activities").text


@pytest.mark.parametrize(("pauses", "state"), [(True, "PAUSED"), (False, "COMPLETED")])
def test_archiving_may_or_may_not_halt_the_work(sim, http, create, clock, pauses, state):
    sim.autopilot, sim.archive_pauses = 5, pauses
    name = create().json()["name"]
    http.post(f"{name}:sendMessage", json={"prompt": "Be quick"})
    http.post(f"{name}:archive", json={})
    clock.shift(60)
    assert http.get(name).json()["state"] == state


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_follow_up_adds_to_a_patch_that_git_applies(run, http, clock, tmp_path):
    session = run()
    http.post(f"{session.name}:sendMessage", json={"prompt": "One more thing"})
    assert session.state == "IN_PROGRESS"
    clock.shift(10)
    patch = http.get(session.name).json()["outputs"][0]["changeSet"]["gitPatch"]["unidiffPatch"]
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert len(list((tmp_path / "simulated").iterdir())) == 3


def test_it_runs_as_a_process_that_prints_its_url():
    arguments = [
        "-m",
        "backlog.simulator",
        "jules",
        "--port",
        "0",
        "--key",
        "k",
        "--repo",
        "acme/shop",
        "--step",
        "0",
    ]
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        try:
            url = child.stdout.readline().strip()
            answer = httpx.get(f"{url}/sources", headers={"X-Goog-Api-Key": "k"}, trust_env=False)
        finally:
            child.terminate()
    assert answer.json()["sources"][0]["name"] == "sources/github/acme/shop"
