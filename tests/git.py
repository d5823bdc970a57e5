"""Real git, to make patches and to apply them."""

import os
import subprocess


def git(folder, *arguments, stdin=None):
    plain = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, input=stdin, env=plain, capture_output=True, check=True).stdout


def stage(folder, files):
    """Make the folder hold exactly these files, and give the id of that tree."""
    git(folder, "init", "-q")
    git(folder, "rm", "-rfq", "--ignore-unmatch", ".")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    git(folder, "add", ".")
    return git(folder, "write-tree").decode().strip()


def diff_between(folder, before, after):
    trees = stage(folder, before), stage(folder, after)
    return git(folder, "diff", "--binary", "-M", *trees).decode()
