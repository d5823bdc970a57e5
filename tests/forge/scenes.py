"""One repository with one pull request, on either forge, and what people and CI do to it."""

from backlog.agents.protocol import Connection
from backlog.forge import Gitea, GitHub
from tests.conftest import REPO
from tests.gitea import CHECK, WORKFLOW
from tests.processes import wait_until

HEAD, PATH = "fix/cart", "cart.py"


class OnGitHub:
    def __init__(self, github):
        self.github, self.repo = github, REPO
        self.forge = GitHub(Connection(base_url=github.url, key=github.key, retry=False))
        github.push(REPO, HEAD)

    @property
    def pull(self):
        return self.github.pulls[0]

    def opened(self):
        self.pull.files, self.pull.changed_files = {PATH: "@@ -0,0 +1,2 @@\n+total\n+tax"}, 1

    def push(self):
        self.pull.push()

    def status(self, name, state):
        self.pull.set_status(name, state)

    def fail_a_job(self, log):
        self.pull.set_check(CHECK, "failure", log=log)

    def review(self, state, body="", comments=(), by="lead"):
        return self.pull.review(state, body, comments, author=by)

    def resolve(self, review):
        self.pull.resolved |= {comment.id for comment in review.comments}

    def comment(self, text, by):
        self.pull.comment(text, author=by)

    def conflict(self):
        self.pull.conflict()

    def close(self):
        self.pull.close()

    def allow_only(self, method):
        self.pull.repo.merge_methods = (method,)

    def add_issue(self, title, label=""):
        self.github.add_issue(REPO, title, labels=[label] if label else [])

    def close_issue(self, number):
        self.pull.repo.issues[number - 2].close()


class OnGitea:
    EVENTS = {"CHANGES_REQUESTED": "REQUEST_CHANGES", "COMMENTED": "COMMENT"}

    def __init__(self, server):
        self.home = server.new_repository()
        self.repo, self.call = self.home.name, self.home.call
        self.forge = Gitea(Connection(base_url=f"{server.url}/api/v1", key=server.tokens["board"]))
        self.head = self.home.push(HEAD, {PATH: "total\ntax\n"})
        wait_until(lambda: len(self.call("GET", "branches")) == 2)

    def opened(self):
        pass

    def push(self, files=None):
        self.head = self.home.push(HEAD, files or {PATH: f"total\ntax\n{self.head}\n"})
        wait_until(lambda: self.call("GET", "pulls/1/commits")[0]["sha"] == self.head)

    def status(self, name, state):
        self.call("POST", f"statuses/{self.head}", context=name, state=state)

    def fail_a_job(self, log):
        self.push({**WORKFLOW, "ci.sh": f"echo '{log}'; exit 1"})

    def review(self, state, body="", comments=(), by="lead"):
        return self.home.review(1, self.EVENTS.get(state, state), body, comments, by)

    def resolve(self, review):
        [comment] = self.call("GET", f"pulls/1/reviews/{review['id']}/comments")
        self.home.resolve(comment["id"])

    def comment(self, text, by):
        self.call("POST", "issues/1/comments", by, body=text)

    def conflict(self):
        self.home.push("trunk", {PATH: "something else\n"})

    def close(self):
        self.call("PATCH", "pulls/1", state="closed")

    def allow_only(self, method):
        allowed = {"allow_merge_commits": "merge", "allow_squash_merge": "squash"}
        flags = {flag: name == method for flag, name in allowed.items()}
        self.call("PATCH", "", has_pull_requests=True, allow_rebase=False, **flags)

    def add_issue(self, title, label=""):
        labels = [self.call("POST", "labels", name=label, color="#aabbcc")["id"]] if label else []
        self.call("POST", "issues", title=title, labels=labels)

    def close_issue(self, number):
        self.call("PATCH", f"issues/{number}", state="closed")
