"""What each person may do, and ending their access."""

from django.db.models import Q

from backlog.core.actors import Actor
from backlog.core.changes import record
from backlog.core.refusals import Conflict
from backlog.fleet.runners import remove_runner
from backlog.models import AccessLink, Channel, EventKind, Installation, User
from backlog.notifications.channels import remove_channel
from backlog.people.accounts import change_as_admin, clean_role, end_setup, find_user
from backlog.people.tokens import revoke_token
from backlog.sessions.queue import withdraw_queued_by


def set_role(*, actor: Actor, name: str, role: str) -> User:
    role = clean_role(role)
    with change_as_admin(actor):
        user = find_user(name)
        if user.role == role:
            return user
        _require_another_admin(user)
        record(EventKind.PEOPLE, f"Changed {user} from {user.role} to {role}", actor=actor)
        user.role = role
        user.save(update_fields=["role"])
        end_setup()
        # Whoever holds an invitation or a reset link could otherwise take the old role back.
        AccessLink.objects.filter(issued_by=user.username).delete()
        if not user.can_edit:
            withdraw_queued_by(user, actor=actor)
    return user


def deactivate(*, actor: Actor, name: str) -> User:
    """End their sign-ins, tokens, runners, links, channel and queued work for good."""
    with change_as_admin(actor):
        user = find_user(name)
        if not user.is_active:
            return user
        _require_another_admin(user)
        user.is_active = False
        user.deactivations += 1
        user.save(update_fields=["is_active", "deactivations"])
        record(EventKind.PEOPLE, f"Deactivated {user}", actor=actor)
        for token in user.tokens.all():
            revoke_token(actor=actor, token_id=token.pk)
        for runner in user.runners.all():
            remove_runner(actor=actor, runner_id=runner.pk)
        AccessLink.objects.filter(Q(user=user) | Q(issued_by=user.username)).delete()
        withdraw_queued_by(user, actor=actor)
    # Outside the lock, since its address may be in a keychain.
    for channel in Channel.objects.filter(owner=user):
        remove_channel(actor=actor, channel_id=channel.pk)
    return user


def reactivate(*, actor: Actor, name: str) -> User:
    with change_as_admin(actor):
        user = find_user(name)
        if not user.is_active:
            user.is_active = True
            user.save(update_fields=["is_active"])
            record(EventKind.PEOPLE, f"Reactivated {user} as {user.role}", actor=actor)
    return user


def let_members_consent(*, actor: Actor, allowed: bool) -> None:
    """Consent that a member has given already stands either way."""
    with change_as_admin(actor):
        differing = Installation.objects.exclude(members_may_consent=allowed)
        if differing.update(members_may_consent=allowed):
            text = "Let members give consent" if allowed else "Stopped letting members give consent"
            record(EventKind.CONSENT, text, actor=actor)


def let_members_merge(*, actor: Actor, allowed: bool) -> None:
    with change_as_admin(actor):
        if Installation.objects.exclude(members_may_merge=allowed).update(
            members_may_merge=allowed
        ):
            text = "Let members merge" if allowed else "Stopped letting members merge"
            record(EventKind.MERGE, text, actor=actor)


def _require_another_admin(user: User) -> None:
    """Asked under the lock, so the last two admins stepping down at once cannot both succeed."""
    if list(User.objects.admins()[:2]) == [user]:
        raise Conflict(f"{user} is the last admin. Make someone else an admin first.")
