"""Git on a job's clone. Its config and hooks are the agent's, so this runs only in the sandbox.

Commits cross to and from the mirror as packs, in files that the sandbox cannot write to.
"""

import re
from pathlib import Path

from backlog.runner.messages import LONGEST_DIFF
from backlog.runner.mirror import GitFailed, Mirror
from backlog.runner.sandbox import Result, Sandbox
from backlog.text.storable import storable

# Each script is one start of the sandbox, and starts with these.
FUNCTIONS = r"""
set -e
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 \
    -c maintenance.auto=false -c commit.gpgSign=false "$@"; }
left=.git/left-behind
spare_index() {
    export GIT_INDEX_FILE="$PWD/.git/spare-index"
    rm -f "$GIT_INDEX_FILE.lock"
    cp -p .git/index "$GIT_INDEX_FILE"
}
changes() { git diff-index --cached --no-renames HEAD --; }
note_left_behind() { spare_index; git add -A 2>/dev/null; changes >$left; }
# All that has changed, but for files that are still as the setup or the check left them.
stage() {
    git add -A
    if [ -s $left ]; then
        changes | grep -Fxf $left | sed -E 's/^:([0-7]+) [0-7]+ ([0-9a-f]+) [0-9a-f]+ ./\1 \2/' |
            git update-index --index-info
    fi
}
commit() {
    rm -f .git/index.lock
    stage
    if [ -n "$(changes)" ] || [ -f .git/MERGE_HEAD ]; then git commit --quiet -m "$1" >&2; fi
}
"""
RUN = """
status=0
sh -c "$1" </dev/null || status=$?
note_left_behind >/dev/null 2>&1 &
wait
exit $status
"""
LIVE_DIFF = """
spare_index
stage
git -c core.quotePath=false diff-index --cached -M --binary "$(git merge-base "$1" HEAD)" -- |
    head -c 50000000
"""
HAND_OVER = """
commit "$1"
git rev-parse HEAD
printf 'HEAD\\n^%s\\n' "$2" | git pack-objects -q --revs --stdout
"""
NOTHING_NEW = 76
LOOK_FOR_WORK = f"""
spare_index
stage
git diff-index --cached --quiet HEAD -- || exit 0
git merge-base --is-ancestor HEAD "$1" || exit 0
exit {NOTHING_NEW}
"""
CONFLICT = 75
TAKE_IN = f"""
pack=$1 base=$2 base_tip=$3 branch=$4 tip=$5 delivered=$6
git index-pack --stdin <"$pack" >/dev/null
git update-ref "refs/remotes/origin/$base" "$base_tip"
[ -n "$tip" ] || exit 0
git update-ref "refs/remotes/origin/$branch" "$tip"
if git merge-base --is-ancestor "$tip" HEAD; then exit 0; fi
commit "Keep unfinished work"
if [ "$(git rev-parse HEAD)" = "$delivered" ]; then
    git reset --quiet --hard "$tip"
elif ! git merge --quiet --autostash --no-edit "refs/remotes/origin/$branch"; then
    git merge --abort || true
    exit {CONFLICT}
fi
"""
DIFF_NOTE = "\nThis diff is too long to show whole. Files left out: {}. The branch has them all.\n"


class Clone:
    def __init__(self, sandbox: Sandbox, mirror: Mirror, *, incoming: Path, outgoing: Path) -> None:
        """The sandbox may read `incoming`, and cannot see `outgoing`."""
        self.sandbox, self.mirror = sandbox, mirror
        self.incoming, self.outgoing = incoming, outgoing

    async def run(self, command: str, *, timeout: float, open_network: bool = False) -> Result:
        """Run a setup or a check, and note what it leaves, which is not the agent's work."""
        result = await self.sandbox.run(
            script(RUN, command), open_network=open_network, timeout=timeout
        )
        if result.timed_out:
            await self._git("note_left_behind")
        return result

    async def live_diff(self, base_tip: str) -> str:
        file = self.outgoing / "live.diff"
        await self._git(LIVE_DIFF, base_tip, stdout_to=file)
        return take_diff(file)

    async def diff(self, base: str, head: str) -> str:
        file = self.outgoing / "final.diff"
        await self.mirror.write_diff(base, head, file)
        return take_diff(file)

    async def hand_over(self, message: str, *, base_tip: str) -> str:
        """Commit the agent's work, copy its commits to the mirror, and give the last one."""
        file = self.outgoing / "commits"
        try:
            await self._git(HAND_OVER, storable(message), base_tip, stdout_to=file)
            with file.open("rb", buffering=0) as commits:
                head = commits.readline(100).decode(errors="replace").strip()
                await self.mirror.receive(commits)
        finally:
            file.unlink(missing_ok=True)
        if not re.fullmatch("[0-9a-f]{40,64}", head) or await self.mirror.commit(head) != head:
            raise GitFailed("The clone's HEAD is not a commit.")
        return head

    async def has_work(self, *, beyond: str) -> bool:
        """Whether it holds any change, committed or not, that this commit lacks."""
        return await self._git(LOOK_FOR_WORK, beyond, allowed=NOTHING_NEW) != NOTHING_NEW

    async def take_in(
        self, *, base: str, base_tip: str, branch: str, tip: str, known: str, delivered: str
    ) -> bool:
        """Bring the clone up to the remote's two branches. False if the job's own conflicts.

        A clone that is still at `delivered` has nothing of its own to keep.
        """
        pack = self.incoming / "commits"
        try:
            await self.mirror.write_pack([base_tip, tip], known=known, to=pack)
            arguments = (str(pack), base, base_tip, branch, tip, delivered)
            return await self._git(TAKE_IN, *arguments, allowed=CONFLICT) != CONFLICT
        finally:
            pack.unlink(missing_ok=True)

    async def _git(
        self, body: str, *arguments: str, stdout_to: Path | None = None, allowed: int = 0
    ) -> int:
        timeout = self.mirror.settings.git_seconds
        result = await self.sandbox.run(
            script(body, *arguments), timeout=timeout, stdout_to=stdout_to
        )
        if result.timed_out:
            raise GitFailed(f"git took more than {timeout:g} s.")
        if result.exit_code not in (0, allowed):
            raise GitFailed(result.output.strip())
        return result.exit_code


def script(body: str, *arguments: str) -> list[str]:
    return ["sh", "-c", FUNCTIONS + body, "sh", *arguments]


def take_diff(path: Path) -> str:
    """The whole files that fit in a report. The diff's file is deleted."""
    kept, left_out = bytearray(), 0
    room = LONGEST_DIFF - 2 * len(DIFF_NOTE)
    start, skipping, at_line_start = 0, False, True
    with path.open("rb") as file:
        while line := file.readline(LONGEST_DIFF):
            if at_line_start and line.startswith(b"diff --git "):
                start, skipping = len(kept), False
            at_line_start = line.endswith(b"\n")
            if not skipping:
                kept += line
                if skipping := len(kept) > room:
                    del kept[start:]
                    left_out += 1
    path.unlink()
    return storable(kept.decode(errors="replace")) + (
        DIFF_NOTE.format(left_out) if left_out else ""
    )
