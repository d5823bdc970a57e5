from hypothesis.stateful import run_state_machine_as_test

from tests.properties.conftest import costly
from tests.properties.machine import Board


def test_the_promises_hold_whatever_happens(db):
    run_state_machine_as_test(Board, settings=costly(10))
