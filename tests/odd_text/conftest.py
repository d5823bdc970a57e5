import logging

import pytest

from tests.mcp.harness import assistant_of, mcp_url
from tests.test_roles import things

__all__ = ["assistant_of", "mcp_url", "things"]


@pytest.fixture
def crashes(caplog):
    """`crashes()` gives the errors logged since it was last asked, which their catchers hid."""

    def since_last_time():
        errors = [record for record in caplog.records if record.levelno >= logging.ERROR]
        caplog.clear()
        return [repr(each.exc_info[1] if each.exc_info else each.message)[:200] for each in errors]

    return since_last_time
