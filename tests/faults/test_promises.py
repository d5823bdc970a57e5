import pytest

from tests.faults import checks, scenario
from tests.faults.board import DATABASES
from tests.faults.people import AGENTS


@pytest.mark.slow
@pytest.mark.parametrize("database", DATABASES)
def test_the_promises_hold_while_everything_fails(database, tmp_path):
    evidence = scenario.run(tmp_path, database, scenario.QUICK, seed=1, say=print)

    assert checks.breaches(evidence) == {}, f"The logs are in {tmp_path}"
    assert len(evidence.acknowledged_sessions) > scenario.QUICK.dispatches
    assert max(task.concurrent for task in evidence.tasks) == scenario.QUICK.slots
    # Failing every task would keep the promises too.
    assert len(evidence.tasks) > scenario.QUICK.dispatches / 3
    assert {task.agent for task in evidence.tasks} == set(AGENTS)
    for deed in ("stops", "retries", "approvals at", "replies", "follow-ups"):
        assert any(name.startswith(deed) for name in evidence.tally), deed
