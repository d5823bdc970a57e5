import pytest


@pytest.fixture
def session(dispatch, item):
    return dispatch(item)


@pytest.fixture
def remote(jules, session):
    """The simulator's side of `session`."""
    return jules.sessions[-1]
