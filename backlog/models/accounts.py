from dataclasses import replace

from django.db import models
from django.utils import timezone

from backlog.agents import on_runners
from backlog.agents.protocol import Profile
from backlog.agents.registry import BY_HAND, PROFILES, RUNNER_PROFILES


class AgentAccount(models.Model):
    """Our settings for one agent, and the condition of our account with it."""

    agent = models.CharField(primary_key=True, max_length=32)
    enabled = models.BooleanField(default=False)
    max_concurrent = models.PositiveIntegerField(default=3)
    max_daily = models.PositiveIntegerField(default=15)
    # The most that one session may spend, where the agent reports it as it works.
    max_cost_usd = models.FloatField(null=True)
    max_tokens = models.PositiveBigIntegerField(null=True)
    # What an admin says of an agent that we cannot know: its name, and whose model it uses.
    label = models.CharField(max_length=40, blank=True)
    recipient = models.CharField(max_length=100, blank=True)

    connected_at = models.DateTimeField(null=True)
    rejected_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)
    problem_at = models.DateTimeField(null=True)
    sources_loaded_at = models.DateTimeField(null=True)
    polled_at = models.DateTimeField(null=True)
    # When the slower round, for all that is not an open session of ours, last ran.
    swept_at = models.DateTimeField(null=True)
    # Whether to look for sessions started elsewhere, and when the last whole look began.
    discovers = models.BooleanField(default=True)
    scanned_at = models.DateTimeField(null=True)

    # Each request pushes this forward by its share of a minute; time passing pays it off.
    budget_spent_until = models.DateTimeField(default=timezone.now)
    backoff_until = models.DateTimeField(null=True)

    # How many queued tasks in a row it has not accepted, and how long its queue rests for that.
    queue_setbacks = models.PositiveIntegerField(default=0)
    queue_resumes_at = models.DateTimeField(null=True)
    queue_problem = models.TextField(blank=True)

    dispatched_count = models.PositiveIntegerField(default=0)
    completed_count = models.PositiveIntegerField(default=0)
    failed_count = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.profile.label

    @classmethod
    def load(cls, agent: str) -> "AgentAccount":
        return cls.objects.get_or_create(agent=agent)[0]

    @property
    def profile(self) -> Profile:
        if profile := RUNNER_PROFILES.get(self.agent):
            return replace(profile, recipient=self.recipient) if self.recipient else profile
        if self.is_custom:
            return on_runners.acp_agent(self.agent, self.label, self.recipient)
        if self.agent == BY_HAND.name:
            return BY_HAND
        return PROFILES.get(self.agent) or on_runners.retired(self.agent, self.agent.capitalize())

    @property
    def is_custom(self) -> bool:
        return bool(self.label) and self.agent not in PROFILES | RUNNER_PROFILES

    @property
    def needs_recipient(self) -> bool:
        """Whether only an admin can say whose model it uses."""
        known = RUNNER_PROFILES.get(self.agent)
        return self.is_custom or (known is not None and not known.recipient)

    @property
    def is_backing_off(self) -> bool:
        return self.backoff_until is not None and self.backoff_until > timezone.now()


class KeyStore(models.TextChoices):
    ENVIRONMENT = "environment", "the environment"
    KEYCHAIN = "keychain", "the operating system's keychain"
    DATABASE = "database", "the database, encrypted"


class Secret(models.Model):
    """Where a saved key is kept. `ciphertext` is blank when the keychain holds it."""

    name = models.CharField(primary_key=True, max_length=64)
    store = models.CharField(max_length=16, choices=KeyStore)
    ciphertext = models.TextField(blank=True)
    saved_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name
