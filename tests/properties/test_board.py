import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.properties.conftest import costly
from tests.properties.machine import Board


@pytest.mark.parametrize("cost", [6, pytest.param(1, marks=pytest.mark.slow)], ids=["few", "many"])
def test_the_promises_hold_whatever_happens(db, cost):
    run_state_machine_as_test(Board, settings=costly(cost))
