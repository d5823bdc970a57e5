"""The two things that only GitHub's GraphQL API can do."""

from dataclasses import replace
from typing import Any

from pydantic import AliasPath, Field

from backlog.agents.errors import ClientError
from backlog.agents.http import WireModel, parse
from backlog.agents.http.answers import excerpt
from backlog.agents.http.github import MAX_PAGES, SERVICE, GitHubHttp
from backlog.agents.protocol import Connection

THREADS = """
query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      }
    }
  }
}
"""
MARK_READY = """
mutation MarkReady($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}
"""
_THREADS = ("repository", "pullRequest", "reviewThreads")


class Problem(WireModel):
    message: str = ""


class Result(WireModel):
    data: dict[str, Any] = {}
    errors: list[Problem] = []


class Thread(WireModel):
    resolved: bool = Field(validation_alias="isResolved")
    opening: int = Field(0, validation_alias=AliasPath("comments", "nodes", 0, "fullDatabaseId"))


class Threads(WireModel):
    threads: list[Thread] = Field(validation_alias=AliasPath(*_THREADS, "nodes"))
    more: bool = Field(validation_alias=AliasPath(*_THREADS, "pageInfo", "hasNextPage"))
    cursor: str | None = Field(None, validation_alias=AliasPath(*_THREADS, "pageInfo", "endCursor"))


class GraphQL:
    def __init__(self, connection: Connection) -> None:
        # An Enterprise Server has it beside /api/v3, not under it.
        beside = replace(connection, base_url=connection.base_url.removesuffix("/v3"))
        self._http, self._key = GitHubHttp(beside), connection.key

    def resolved_threads(self, repo: str, number: int) -> set[int]:
        """The id of the comment that opens each."""
        owner, _, name = repo.partition("/")
        resolved, after = set(), None
        for _page in range(MAX_PAGES):
            data = self._ask(THREADS, owner=owner, name=name, number=number, after=after)
            page = parse(Threads, data, sender=SERVICE.label)
            resolved |= {thread.opening for thread in page.threads if thread.resolved}
            if not page.more:
                break
            after = page.cursor
        return resolved

    def mark_ready(self, node_id: str) -> None:
        self._ask(MARK_READY, id=node_id)

    def _ask(self, query: str, **variables: object) -> dict[str, Any]:
        answer = self._http.write("POST", "graphql", {"query": query, "variables": variables})
        result = answer.parse(Result)
        if result.errors:
            words = excerpt(result.errors[0].message, key=self._key)
            raise ClientError(f"{SERVICE.label} refused the request. It said: “{words}”")
        return result.data
