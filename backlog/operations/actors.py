"""Who is asking, and what they may do."""

import getpass
from dataclasses import dataclass

from backlog.models import Role, User
from backlog.operations.errors import Forbidden


@dataclass(frozen=True, kw_only=True)
class Actor:
    name: str
    role: Role
    user: User | None = None

    @classmethod
    def of(cls, user: User) -> "Actor":
        return cls(name=user.username, role=Role(user.role), user=user)

    @classmethod
    def shell(cls) -> "Actor":
        """Whoever can run commands on the server can read its database, so they are an admin."""
        return cls(name=f"{getpass.getuser()} (command line)", role=Role.ADMIN)

    def require_member(self) -> None:
        if self.role == Role.VIEWER:
            raise Forbidden("Viewers can only read. Ask an admin to make you a member.")

    def require_admin(self) -> None:
        if self.role != Role.ADMIN:
            raise Forbidden("Only an admin can do that.")
