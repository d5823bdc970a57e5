"""Several `dispatcher` commands in one process, since a process is slow to start."""

import json

IN_ONE_PROCESS = """
import io, json, sys
from django.core.management import call_command

(commands, stdin), printed = json.load(sys.stdin), []
for command in commands:
    sys.stdin, output = io.StringIO(stdin), io.StringIO()
    call_command(*command, stdout=output)
    printed.append(output.getvalue().strip())
print(json.dumps(printed))
"""


def run_together(deployment, *commands, stdin=""):
    """What each prints. Each is given the same input."""
    shell = ("shell", "--no-imports", "--command", IN_ONE_PROCESS)
    return json.loads(deployment.run(*shell, stdin=json.dumps([commands, stdin])).stdout)
