"""Who is asking, and what they may do."""

import getpass
from dataclasses import dataclass

from backlog.core.refusals import Forbidden
from backlog.models import Role, User


@dataclass(frozen=True, kw_only=True)
class Actor:
    name: str
    role: Role
    user: User | None = None
    # Set for the holder of a read-only token, whose role is then viewer.
    read_only: bool = False

    @classmethod
    def of(cls, user: User) -> "Actor":
        return cls(name=user.username, role=Role(user.role), user=user)

    @classmethod
    def shell(cls) -> "Actor":
        """Whoever can run commands on the server can read its database, so they are an admin."""
        return cls(name=f"{getpass.getuser()} (command line)", role=Role.ADMIN)

    @property
    def user_id(self) -> int | None:
        return self.user.pk if self.user else None

    def require_writing(self) -> None:
        if self.read_only:
            raise Forbidden("This token is read-only. Its owner can make one that may write.")

    def require_member(self) -> None:
        self.require_writing()
        if self.role == Role.VIEWER:
            raise Forbidden("Viewers can only read. Ask an admin to make you a member.")

    def require_consenter(self) -> None:
        self.require_member()
        if not self.role.may_consent:
            raise Forbidden("On this board only an admin can give consent. Ask one to.")

    def require_merger(self) -> None:
        self.require_member()
        if not self.role.may_merge:
            raise Forbidden("On this board only an admin can merge. One can change that in People.")

    def require_admin(self) -> None:
        self.require_writing()
        if self.role != Role.ADMIN:
            raise Forbidden("Only an admin can do that.")
