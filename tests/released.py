"""The last release, from this repository's own history."""

import subprocess

from tests import requirements
from tests.processes import ROOT

COMMIT = "284cd26baf425dd2cbdfb8ce54f862845e78a2f5"


def unpack(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        requirements.missing(
            f"needs commit {COMMIT[:7]}: use a git clone, and in a shallow one run "
            "`git fetch --unshallow`"
        )
    subprocess.run(["tar", "--extract"], cwd=folder, input=archive.stdout, check=True)
    return folder
