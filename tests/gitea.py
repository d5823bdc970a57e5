"""A real Gitea on loopback, with people to act as and a worker for its Actions.

with GiteaServer(tmp_path) as gitea:
    repo = gitea.new_repository()
    repo.push("fix", {"cart.py": "rounded"})

The board's token is that of `board`, who owns the organisation. `lead` may write, and
`stranger` may only read.
"""

import os
import re
import subprocess
import threading
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from tempfile import TemporaryDirectory

import httpx

from tests import requirements
from tests.git import git
from tests.processes import Process, free_port, wait_until

PASSWORD = "a-dummy-password-1"
SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
"""
WORKFLOW = {
    ".gitea/workflows/ci.yml": (
        "name: CI\non: [pull_request]\n"
        "jobs:\n  tests:\n    runs-on: shell\n    steps:\n      - run: sh ci.sh\n"
    )
}
CHECK = "CI / tests (pull_request)"


class GiteaServer(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.port, self.numbers = folder / "gitea", free_port(), count(1)
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder.mkdir()
        settings = self.folder / "app.ini"
        settings.write_text(SETTINGS.format(folder=self.folder, port=self.port))
        program = [requirements.gitea(), "--config", settings]
        env = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "USER": "gitea"}

        def run(*arguments):
            command = [*program, *arguments]
            return subprocess.run(command, env=env, capture_output=True, text=True, check=True)

        run("migrate")
        self.tokens = {}
        for name in ("root", "board", "lead", "stranger"):
            made = run(
                *("admin", "user", "create", "--username", name, "--password", PASSWORD),
                *("--email", f"{name}@example.invalid", "--must-change-password=false"),
                *("--access-token", f"--admin={name == 'root'}"),
            )
            self.tokens[name] = re.search(r"created\.\.\. (\w+)", made.stdout)[1]
        with ExitStack() as stack:
            self.process = Process([*program, "web"], env=env, log=self.folder / "web.log")
            stack.callback(self.process.kill)
            self.client = stack.enter_context(
                httpx.Client(base_url=self.url, trust_env=False, timeout=60)
            )
            wait_until(self._answers, lambda: self.process.output)
            self.call("POST", "orgs", "board", username="acme")
            self.push(stack.pop_all())
        return self

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.client.get("/api/healthz").is_success

    def call(self, method, path, by="root", **body):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        answer = self.client.request(method, f"/api/v1/{path}", json=body or None, headers=headers)
        assert answer.is_success, (path, answer.status_code, answer.text)
        return answer.json() if answer.content else None

    def git_url(self, repo, by="root"):
        return f"http://{by}:{self.tokens[by]}@127.0.0.1:{self.port}/{repo}.git"

    def new_repository(self, name="", files=None):
        name = name or f"shop-{next(self.numbers)}"
        self.call("POST", "orgs/acme/repos", name=name, private=True, default_branch="trunk")
        repo = GiteaRepo(self, f"acme/{name}")
        for person, permission in (("lead", "write"), ("stranger", "read")):
            repo.call("PUT", f"collaborators/{person}", permission=permission)
        repo.push("trunk", files or {"README.md": "Shop\n"})
        wait_until(lambda: not repo.call("GET", "")["empty"])
        return repo

    def start_actions(self):
        """Each job is `sh ci.sh` in a checkout of its commit, with the output as its log."""
        token = self.call("POST", "admin/actions/runners/registration-token")["token"]
        runner = self._as_worker("Register", name="worker", token=token, labels=["shell"])["runner"]
        headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        ended = threading.Event()

        def work():
            while not ended.wait(0.2):
                if task := self._as_worker("FetchTask", headers).get("task"):
                    self._run_job(task, headers)

        worker = threading.Thread(target=work)
        worker.start()
        self.callback(worker.join)
        self.callback(ended.set)

    def _run_job(self, task, headers):
        with TemporaryDirectory() as folder:
            git(folder, "clone", "-q", self.git_url(task["context"]["repository"]), ".")
            git(folder, "checkout", "-q", task["context"]["sha"])
            ran = subprocess.run(["sh", "ci.sh"], cwd=folder, capture_output=True, text=True)
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in [*ran.stdout.splitlines(), "Done."]]
        result = "RESULT_FAILURE" if ran.returncode else "RESULT_SUCCESS"
        self._as_worker("UpdateLog", headers, taskId=task["id"], rows=rows, noMore=True)
        ending = {"result": result, "stoppedAt": now}
        state = {"id": task["id"], **ending, "steps": [{**ending, "logLength": len(rows)}]}
        self._as_worker("UpdateTask", headers, state=state)

    def _as_worker(self, method, headers=None, **body):
        path = f"/api/actions/runner.v1.RunnerService/{method}"
        answer = self.client.post(path, json=body, headers=headers)
        assert answer.is_success, answer.text
        return answer.json()


class GiteaRepo:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.clone = server.folder / "clones" / name
        self.clone.mkdir(parents=True)
        git(self.clone, "init", "-qb", "trunk")
        git(self.clone, "remote", "add", "origin", server.git_url(name))

    def call(self, method, path, by="root", **body):
        return self.server.call(method, f"repos/{self.name}/{path}".rstrip("/"), by, **body)

    def push(self, branch, files):
        """One commit, on a branch that starts from trunk if it is new. Gives the commit."""
        git(self.clone, "fetch", "-q")
        known = git(self.clone, "branch", "-r").decode().split()
        for start in (f"origin/{branch}", "origin/trunk"):
            if start in known:
                git(self.clone, "checkout", "-q", "--detach", start)
                break
        for path, text in files.items():
            (self.clone / path).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / path).write_text(text)
        git(self.clone, "add", ".")
        author = ("-c", "user.name=Lead", "-c", "user.email=lead@example.invalid")
        git(self.clone, *author, "commit", "-qm", "Change it", "--allow-empty")
        git(self.clone, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return git(self.clone, "rev-parse", "HEAD").decode().strip()

    def read(self, path, branch="trunk"):
        git(self.clone, "fetch", "-q")
        return git(self.clone, "show", f"origin/{branch}:{path}").decode()

    def review(self, number, event, body="", comments=(), by="lead"):
        """Each comment is `(path, line, text)`."""
        placed = [{"path": path, "new_position": at, "body": text} for path, at, text in comments]
        commit = self.call("GET", f"pulls/{number}")["head"]["sha"]
        review = {"event": event, "body": body, "comments": placed, "commit_id": commit}
        return self.call("POST", f"pulls/{number}/reviews", by, **review)

    def resolve(self, comment_id):
        """As a browser does, since the API cannot."""
        with httpx.Client(base_url=self.server.url, trust_env=False) as browser:
            browser.post("/user/login", data={"user_name": "lead", "password": PASSWORD})
            browser.get(f"/{self.name}")
            form = {"action": "Resolve", "origin": "timeline", "comment_id": comment_id}
            form["_csrf"] = browser.cookies.get("_csrf", "")
            path = f"/{self.name}/issues/resolve_conversation"
            browser.post(path, data=form).raise_for_status()
