import getpass
import io

import pytest
from django.core.management import CommandError

from backlog.fleet import runners
from backlog.models import AgentAccount, EgressConsent, Repository, User
from backlog.people import passwords
from tests.conftest import PASSWORD
from tests.processes import Deployment


def test_user_add_reads_a_password_from_standard_input(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\r\n"))
    assert run("user add owner --role admin --password-stdin") == "Added owner as admin.\n"
    assert User.objects.get(role="admin").check_password(PASSWORD)


def test_user_add_and_reset_print_a_link_that_sets_the_password(run):
    for line in ("user add reader --role viewer", "user reset reader"):
        token = run(line).split("/")[-2]
        assert passwords.reset_password(token=token, password=PASSWORD).username == "reader"


def test_user_changes_a_role_deactivates_and_lists(run, admin, member):
    assert run("user role member viewer") == "member\tviewer\tactive\n"
    run("user deactivate member")
    assert run("user list") == "admin\tadmin\tactive\nmember\tviewer\tdeactivated\n"
    assert run("user reactivate member") == "member\tviewer\tactive\n"
    with pytest.raises(CommandError, match="last admin"):
        run("user deactivate admin")


def test_agent_sets_the_switch_and_caps_without_calling_the_agent(run, jules_server):
    output = run("agent enable jules --concurrent 5")
    assert "5 at once, 15 in 24 hours" in output
    assert "JULES_API_KEY" in output
    assert AgentAccount.load("jules").enabled
    run("agent disable jules")
    assert not AgentAccount.load("jules").enabled
    assert jules_server.count() == 0


def test_a_bad_cap_leaves_the_agent_off(run):
    with pytest.raises(CommandError, match="daily cap"):
        run("agent enable jules --daily 0")
    assert not AgentAccount.load("jules").enabled


def test_consent_says_what_it_means_and_records_who_ran_it(run, jules):
    assert "contents of acme/shop to Google" in run("consent grant acme/shop --agent jules")
    assert getpass.getuser() in EgressConsent.objects.get().granted_by
    assert "Consent revoked" in run("consent revoke acme/shop --agent jules")
    assert "Nothing changed" in run("consent revoke acme/shop --agent jules")
    assert jules.count() == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("user", "required"),
        ("user add new --role owner", "invalid choice"),
        ("user reset nobody", "nobody called"),
        ("agent enable nothing", "no such agent"),
        ("consent grant shop --agent jules", "owner/name"),
    ],
)
def test_a_mistake_is_named(run, line, cause):
    with pytest.raises(CommandError, match=cause):
        run(line)


def test_a_mistake_in_a_subcommand_is_one_line_and_a_failing_exit(tmp_path):
    with Deployment(tmp_path) as board:
        result = board.run("agent", "enable", "jules", "--daily", "many", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert len(result.stderr.splitlines()) == 1
    assert "--daily" in result.stderr


def test_runner_add_prints_only_a_token_that_remove_ends(run, member):
    token = run("runner add laptop --owner member").removesuffix("\n")
    assert runners.authenticate(token).owner == member.user
    assert run("runner list") == "laptop\tpersonal: member\tnever seen\n"
    with pytest.raises(CommandError, match="already"):
        run("runner add LAPTOP")
    run("runner remove Laptop")
    assert runners.authenticate(token) is None


def test_an_agent_of_any_vendor_needs_its_recipient_named(run):
    with pytest.raises(CommandError, match="--recipient"):
        run("agent enable opencode --daily 3")
    assert AgentAccount.load("opencode").max_daily == 15
    assert "No runner" in run("agent enable opencode --recipient Mistral")
    run("agent add goose --label Goose --recipient Block")
    assert "Block" in run("consent grant acme/shop --agent goose")


def test_repo_set_changes_only_what_is_named(run):
    run("repo set acme/shop --setup ./setup --check ./check")
    run("repo set acme/shop --setup=")
    repository = Repository.objects.get()
    assert (repository.setup_command, repository.check_command) == ("", "./check")
