import pytest

from backlog.admin.agents import set_caps, set_enabled
from backlog.admin.keys import KeyUnproven, check_connection, remove_key, save_key, save_token
from backlog.agents.registry import PROFILES
from backlog.core import keys
from backlog.core.refusals import AgentRefused, Conflict, Forbidden, Invalid
from backlog.models import AgentAccount, Event, GitHubAccount, Source
from backlog.simulator.faults import Status


def test_saving_a_key_trims_it_tests_it_and_loads_the_repositories(admin, jules_server):
    assert save_key(actor=admin, agent="jules", key=" test-key\n") == 1
    assert keys.read("jules") == "test-key"
    assert AgentAccount.load("jules").connected_at
    assert Source.objects.get().default_branch == "trunk"


def test_a_key_is_kept_when_the_agent_is_unreachable(admin, jules_server):
    jules_server.stop()
    with pytest.raises(KeyUnproven, match=r"is saved.*HTTPS_PROXY"):
        save_key(actor=admin, agent="jules", key="test-key")
    account = AgentAccount.load("jules")
    assert keys.read("jules") == "test-key"
    assert (account.connected_at, account.rejected_at) == (None, None)


def test_a_good_key_clears_the_rejection_of_a_bad_one(admin, jules_server):
    with pytest.raises(KeyUnproven, match="rejected"):
        save_key(actor=admin, agent="jules", key="wrong")
    assert AgentAccount.load("jules").rejected_at
    save_key(actor=admin, agent="jules", key="test-key")
    account = AgentAccount.load("jules")
    assert (account.rejected_at, account.problem) == (None, "")


@pytest.mark.parametrize("agent", [*PROFILES, "github"])
def test_a_key_replaces_another_only_once_it_works(request, admin, settings, agent):
    vendor = request.getfixturevalue(agent)
    service = PROFILES[agent].service.name if agent in PROFILES else agent
    settings.API_KEYS, working = {}, vendor.key

    def save(key):
        if agent == "github":
            return save_token(actor=admin, token=key)
        return save_key(actor=admin, agent=agent, key=key)

    def condition():
        accounts = [*AgentAccount.objects.values("connected_at", "rejected_at", "problem")]
        return accounts, [*GitHubAccount.objects.values()], Event.objects.count()

    save(working)
    before = condition()
    with pytest.raises(AgentRefused, match=r"earlier one stays.*rejected") as refused:
        save("mistyped")
    assert "shutting" not in str(refused.value)
    vendor.key = "rotated"
    vendor.inject(Status(503), times=None)
    with pytest.raises(AgentRefused, match=r"earlier one stays.*503"):
        save("rotated")
    assert (keys.read(service), condition()) == (working, before)

    vendor.heal()
    vendor.rations_repositories = False
    save("rotated")
    assert keys.read(service) == "rotated"


def test_a_token_that_copilot_cannot_use_does_not_replace_one_that_it_can(admin, copilot, settings):
    settings.API_KEYS = {}
    keys.save("github", "working")
    copilot.key = "ghs_installation"
    with pytest.raises(AgentRefused, match="Copilot"):
        save_token(actor=admin, token=copilot.key)
    assert keys.read("github") == "working"

    set_enabled(actor=admin, agent="copilot", enabled=False)
    save_token(actor=admin, token=copilot.key)
    assert keys.read("github") == copilot.key


@pytest.mark.parametrize(
    ("status", "blamed"), [(401, False), (429, False), (403, True), (410, True), (503, True)]
)
def test_the_shutdown_is_blamed_only_where_it_is_a_likely_cause(admin, jules, status, blamed):
    jules.inject(Status(status), times=None)
    with pytest.raises(AgentRefused) as refused:
        check_connection(actor=admin, agent="jules")
    assert ("shutting" in str(refused.value)) == blamed


@pytest.mark.parametrize("key", ["", "  ", "kéy", "two words", "a\nb", "k" * 1001])
def test_what_cannot_be_a_key_is_refused_and_the_old_key_stays(admin, jules_server, key):
    keys.save("jules", "test-key")
    with pytest.raises(Invalid):
        save_key(actor=admin, agent="jules", key=key)
    assert keys.read("jules") == "test-key"
    assert jules_server.count() == 0


def test_a_removed_key_is_gone(admin, jules_server):
    save_key(actor=admin, agent="jules", key="test-key")
    remove_key(actor=admin, agent="jules")
    assert keys.read("jules") == ""
    assert AgentAccount.load("jules").connected_at is None


def test_a_key_from_the_environment_cannot_be_replaced(admin, jules):
    with pytest.raises(Conflict, match="JULES_API_KEY"):
        save_key(actor=admin, agent="jules", key="another")


def test_a_cap_that_is_left_out_stays_and_no_change_leaves_no_event(admin):
    for _ in range(2):
        account = set_caps(actor=admin, agent="jules", daily=100)
    assert (account.max_concurrent, account.max_daily) == (3, 100)
    assert Event.objects.count() == 1


@pytest.mark.parametrize("cap", [0, -1, 10_001])
def test_a_cap_out_of_range_is_refused(admin, cap):
    with pytest.raises(Invalid, match="1 to 10,000"):
        set_caps(actor=admin, agent="jules", concurrent=cap)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        (set_enabled, {"enabled": True}),
        (set_caps, {"daily": 1}),
        (save_key, {"key": "test-key"}),
        (remove_key, {}),
        (check_connection, {}),
    ],
)
def test_only_admins_change_an_agent(member, jules_server, operation, arguments):
    with pytest.raises(Forbidden):
        operation(actor=member, agent="jules", **arguments)
