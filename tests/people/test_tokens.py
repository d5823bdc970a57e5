import pytest
from django.core.management import CommandError, call_command

from backlog.core.refusals import Forbidden
from backlog.models import Event, Token, User
from backlog.people.tokens import authenticate, create_token, revoke_token


def test_a_token_acts_as_its_owner_and_is_not_stored(member):
    secret = create_token(actor=member, user=member.user, label="laptop")
    actor = authenticate(secret)
    assert (actor.name, actor.role, actor.user) == ("member via laptop", "member", member.user)
    assert secret not in str([*Token.objects.values(), *Event.objects.values()])
    assert authenticate(secret + "x") is None


def test_a_read_only_token_says_why_it_is_refused(admin):
    actor = authenticate(create_token(actor=admin, user=admin.user, read_only=True))
    for check in (actor.require_member, actor.require_admin):
        with pytest.raises(Forbidden, match="read-only"):
            check()
    with pytest.raises(Forbidden, match="read-only"):
        create_token(actor=actor, user=admin.user)


def test_a_deactivated_owner_gets_nowhere(member):
    secret = create_token(actor=member, user=member.user)
    User.objects.update(is_active=False)
    assert authenticate(secret) is None


def test_last_use_is_written_once_a_minute(member, clock, django_assert_num_queries):
    secret = create_token(actor=member, user=member.user)
    authenticate(secret)
    first_use = Token.objects.get().used_at
    with django_assert_num_queries(1):
        authenticate(secret)
    clock(60)
    authenticate(secret)
    assert Token.objects.get().used_at > first_use


def test_only_an_admin_handles_the_tokens_of_others(admin, member, viewer):
    secret = create_token(actor=viewer, user=viewer.user)
    with pytest.raises(Forbidden):
        create_token(actor=member, user=admin.user)
    with pytest.raises(Forbidden):
        revoke_token(actor=member, token_id=Token.objects.get().pk)
    revoke_token(actor=admin, token_id=Token.objects.get().pk)
    assert authenticate(secret) is None


def test_the_command_creates_lists_and_revokes(member, capsys):
    call_command("token", "create", "member", "--read-only", "--label", "ci")
    [secret] = capsys.readouterr().out.splitlines()
    call_command("token", "list")
    token_id, *rest = capsys.readouterr().out.strip().split("\t")
    assert rest == ["member", "ci", "read-only", "never used"]
    assert authenticate(secret).read_only
    call_command("token", "revoke", token_id)
    assert authenticate(secret) is None
    with pytest.raises(CommandError, match="nobody called"):
        call_command("token", "create", "nobody")
