import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.properties.agents import NAMES
from tests.properties.conftest import costly
from tests.properties.machine import Board


@pytest.mark.parametrize("names", [*[(name,) for name in NAMES], NAMES], ids="+".join)
def test_the_promises_hold_whatever_happens(db, names):
    run_state_machine_as_test(lambda: Board(names), settings=costly(10))
