import pytest
from django.core.management import call_command


@pytest.fixture
def run(db, capsys):
    """Run a command line in this process, and give what it printed."""

    def run(line):
        call_command(*line.split())
        return capsys.readouterr().out

    return run
