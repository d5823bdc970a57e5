"""Adding people, and the links that let them in."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line, clean_text
from backlog.core.refusals import Conflict, Forbidden, Invalid, Missing
from backlog.models import AccessLink, EventKind, Role, User
from backlog.people.passwords import find_link, issue_link, require_passwords, set_password

Purpose = AccessLink.Purpose


def admin_exists() -> bool:
    return User.objects.admins().exists()


@contextmanager
def change_as_admin(actor: Actor) -> Iterator[None]:
    """Checked again under the lock: an admin who is being removed cannot leave a way back in."""
    actor.require_admin()
    with change():
        if actor.user and not User.objects.admins().contains(actor.user):
            raise Forbidden("You are no longer an admin.")
        yield


def find_user(name: str) -> User:
    name = _clean_name(name)
    if user := User.objects.named(name):
        return user
    raise Missing(f"There is nobody called {name}.")


def clean_role(role: str) -> Role:
    if role not in Role.values:
        raise Invalid(f"The role must be one of: {', '.join(Role.values)}.", field="role")
    return Role(role)


def setup_link() -> str | None:
    """A one-time link for creating the first admin, for as long as there is none."""
    with change():
        return None if admin_exists() else issue_link(Purpose.JOIN, role=Role.ADMIN)


def end_setup() -> None:
    """Once there is an admin, however they came to be one, no setup link may make another."""
    if admin_exists():
        AccessLink.objects.filter(purpose=Purpose.JOIN, issued_by="").delete()


def sign_in_link(user: User) -> str:
    """For the demo, whose people have no password: it works again after signing out."""
    return issue_link(Purpose.SIGN_IN, user=user)


def add_user(*, actor: Actor, name: str, role: str, password: str | None = None) -> User:
    """Without a password, they cannot sign in until they follow a `reset_link`."""
    actor.require_admin()
    user = _new_user(name=name, role=role, password=password)
    with change():
        admit(user)
        record(EventKind.PEOPLE, f"Added {user} as {user.role}", actor=actor)
    return user


def invite(*, actor: Actor, role: str, invitee: str = "") -> str:
    """A one-time link with which someone chooses a name and password, and joins as `role`."""
    role = clean_role(role)
    invitee = clean_line(invitee, field="invitee", limit=limits.USERNAME)
    with change_as_admin(actor):
        record(EventKind.PEOPLE, f"Invited {invitee or 'someone'} as {role}", actor=actor)
        return issue_link(Purpose.JOIN, role=role, invitee=invitee, issued_by=actor.name)


def withdraw_invitation(*, actor: Actor, link_id: int) -> None:
    with change_as_admin(actor):
        link = AccessLink.objects.invitations().filter(pk=link_id).first()
        if link is None:
            raise Missing("That invitation has been used or withdrawn, or has expired.")
        link.delete()
        text = f"Withdrew the invitation for {link.invitee or 'someone'} as {link.role}"
        record(EventKind.PEOPLE, text, actor=actor)


def reset_link(*, actor: Actor, name: str) -> str:
    """A one-time link for choosing a password. It replaces any earlier one."""
    with change_as_admin(actor):
        user = find_user(name)
        if not user.is_active:
            raise Conflict(f"{user} is deactivated. Reactivate them first.")
        AccessLink.objects.filter(purpose=Purpose.RESET, user=user).delete()
        record(EventKind.PEOPLE, f"Made a password link for {user}", actor=actor)
        return issue_link(Purpose.RESET, user=user, issued_by=actor.name)


def join(*, token: str, name: str, password: str) -> User:
    link = find_link(token, purpose=Purpose.JOIN)
    require_passwords()
    user = _new_user(name=name, role=link.role, password=password)
    inviter = f", invited by {link.issued_by}" if link.issued_by else ""
    with change():
        find_link(token).delete()  # Again under the lock, so that it is spent only once.
        admit(user)
        record(EventKind.PEOPLE, f"{user} joined as {user.role}{inviter}", actor=Actor.of(user))
    return user


def _new_user(*, name: str, role: str, password: str | None) -> User:
    """Not yet saved: hashing a password is too slow to do under the lock."""
    user = User(role=clean_role(role), username=_clean_name(name))
    if password is None:
        user.set_unusable_password()
    else:
        set_password(user, password)
    return user


def admit(user: User) -> None:
    if User.objects.named(user.username):
        raise Invalid(f"The name {user} is taken. Choose another.", field="name")
    user.save()
    end_setup()


def _clean_name(name: str) -> str:
    name = User.normalize_username(name)
    name = clean_text(name, field="name", limit=limits.USERNAME, required=True)
    try:
        User._meta.get_field("username").run_validators(name)
    except ValidationError:
        raise Invalid("A name may hold only letters, digits and @ . + - _", field="name") from None
    return name
