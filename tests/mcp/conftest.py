import pytest

from tests.mcp.harness import assistant_of, mcp_url

__all__ = ["assistant_of", "mcp_url"]


@pytest.fixture
def assistant(assistant_of, member):
    return assistant_of(member)
