"""Jules's answers as it sends them. It leaves out whatever is empty or zero, hence the defaults."""

from typing import Annotated, Any

from pydantic import Base64UrlBytes, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from backlog.agents.http import WireModel
from backlog.agents.http.shapes import RemoteId, Timestamp

Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Message(WireModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Resource(Message):
    id: RemoteId

    @model_validator(mode="before")
    @classmethod
    def _id_from_name(cls, data: Any) -> Any:
        """`name` ends in the id, so either will do."""
        if isinstance(data, dict) and not data.get("id") and isinstance(data.get("name"), str):
            return {**data, "id": data["name"].rpartition("/")[2]}
        return data


class Page(Message):
    next_page_token: str = ""


class Branch(Message):
    display_name: str = ""


class GitHubRepo(Message):
    owner: str
    repo: str
    is_private: bool = False
    default_branch: Branch = Branch()
    branches: tuple[Branch, ...] = ()


class Source(Message):
    name: str
    github_repo: GitHubRepo | None = None


class SourceList(Page):
    sources: tuple[Source, ...] = ()


class GitPatch(Message):
    unidiff_patch: str = ""
    base_commit_id: str = ""
    suggested_commit_message: str = ""


class ChangeSet(Message):
    git_patch: GitPatch = GitPatch()


class PullRequest(Message):
    url: str = ""
    title: str = ""
    description: str = ""


class Output(Message):
    change_set: ChangeSet = ChangeSet()
    pull_request: PullRequest = PullRequest()


class GitHubRepoContext(Message):
    starting_branch: str = ""


class SourceContext(Message):
    source: str = ""
    github_repo_context: GitHubRepoContext = GitHubRepoContext()


class Session(Resource):
    state: str = ""
    url: str = ""
    title: str = ""
    prompt: str = ""
    source_context: SourceContext = SourceContext()
    create_time: Timestamp | None = None
    update_time: Timestamp | None = None
    archived: bool = False
    outputs: tuple[Output, ...] = ()


class SessionList(Page):
    # Entries are parsed one by one, so that a bad one costs only itself.
    sessions: tuple[Any, ...] = ()


class PlanStep(Message):
    title: str = ""
    description: str = ""
    index: int = 0


class Plan(Message):
    steps: tuple[PlanStep, ...] = ()


class PlanGenerated(Message):
    plan: Plan = Plan()


class UserMessaged(Message):
    user_message: str = ""


class AgentMessaged(Message):
    agent_message: str = ""


class ProgressUpdated(Message):
    title: str = ""
    description: str = ""


class SessionFailed(Message):
    reason: str = ""


class BashOutput(Message):
    command: str = ""
    output: str = ""
    exit_code: Int32 = 0


class Media(Message):
    data: Base64UrlBytes = b""
    mime_type: str = ""


class Artifact(Message):
    change_set: ChangeSet = ChangeSet()
    bash_output: BashOutput | None = None
    media: Media | None = None


class Dated(Message):
    create_time: Timestamp


class Activity(Resource, Dated):
    description: str = ""
    artifacts: tuple[Artifact, ...] = ()
    plan_generated: PlanGenerated | None = None
    plan_approved: Message | None = None
    user_messaged: UserMessaged | None = None
    agent_messaged: AgentMessaged | None = None
    progress_updated: ProgressUpdated | None = None
    session_completed: Message | None = None
    session_failed: SessionFailed | None = None


class ActivityList(Page):
    activities: tuple[Any, ...] = ()
