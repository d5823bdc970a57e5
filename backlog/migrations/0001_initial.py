import datetime
import uuid

import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AgentAccount",
            fields=[
                ("agent", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("enabled", models.BooleanField(default=False)),
                ("max_concurrent", models.PositiveIntegerField(default=3)),
                ("max_daily", models.PositiveIntegerField(default=15)),
                ("connected_at", models.DateTimeField(null=True)),
                ("rejected_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("problem_at", models.DateTimeField(null=True)),
                ("sources_loaded_at", models.DateTimeField(null=True)),
                ("polled_at", models.DateTimeField(null=True)),
                ("swept_at", models.DateTimeField(null=True)),
                ("discovers", models.BooleanField(default=True)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("budget_spent_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("backoff_until", models.DateTimeField(null=True)),
                ("queue_setbacks", models.PositiveIntegerField(default=0)),
                ("queue_resumes_at", models.DateTimeField(null=True)),
                ("queue_problem", models.TextField(blank=True)),
                ("dispatched_count", models.PositiveIntegerField(default=0)),
                ("completed_count", models.PositiveIntegerField(default=0)),
                ("failed_count", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="AgentSession",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[("here", "Here"), ("elsewhere", "Elsewhere")],
                        default="here",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("history", models.BooleanField(default=False)),
                ("branch", models.TextField(blank=True)),
                ("title", models.TextField(blank=True)),
                ("prompt", models.TextField(blank=True)),
                ("marker", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("require_plan_approval", models.BooleanField(default=False)),
                ("open_pull_request", models.BooleanField(default=True)),
                ("sent_by", models.CharField(blank=True, max_length=200)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("counted_at", models.DateTimeField(db_index=True, null=True)),
                ("queued_at", models.DateTimeField(null=True)),
                ("custom_prompt", models.TextField(blank=True)),
                ("refused_at", models.DateTimeField(null=True)),
                (
                    "phase",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sending", "Sending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("needs_approval", "Plan approval needed"),
                            ("needs_reply", "Reply needed"),
                            ("paused", "Paused"),
                            ("needs_review", "Needs Review"),
                            ("done", "Done"),
                            ("merged", "Merged"),
                            ("closed", "PR closed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now)),
                ("note", models.TextField(blank=True)),
                ("dismissed", models.BooleanField(default=False)),
                ("steered_at", models.DateTimeField(null=True)),
                (
                    "steered_from",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting"),
                            ("sending", "Sending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("needs_approval", "Plan approval needed"),
                            ("needs_reply", "Reply needed"),
                            ("paused", "Paused"),
                            ("needs_review", "Needs Review"),
                            ("done", "Done"),
                            ("merged", "Merged"),
                            ("closed", "PR closed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("remote_id", models.CharField(blank=True, max_length=200)),
                ("remote_state", models.TextField(blank=True)),
                ("remote_state_unknown", models.BooleanField(default=False)),
                ("url", models.TextField(blank=True)),
                ("archived", models.BooleanField(default=False)),
                ("deleted", models.BooleanField(default=False)),
                ("head_branch", models.TextField(blank=True)),
                ("pull_request_url", models.TextField(blank=True)),
                ("pull_request_title", models.TextField(blank=True)),
                ("pull_request_description", models.TextField(blank=True)),
                ("activity_cursor", models.TextField(blank=True)),
                ("last_activity_at", models.DateTimeField(null=True)),
                ("read_due_at", models.DateTimeField(db_index=True, null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("activities_due", models.BooleanField(db_index=True, default=False)),
                ("activities_read_at", models.DateTimeField(null=True)),
                ("branch_searched_at", models.DateTimeField(null=True)),
                ("viewed_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("failed_reads", models.PositiveIntegerField(default=0)),
                ("not_found_reads", models.PositiveIntegerField(default=0)),
                ("watch_until", models.DateTimeField(db_index=True, null=True)),
                ("stray", models.BooleanField(default=False)),
                ("worked", models.DurationField(default=datetime.timedelta)),
                ("working_since", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sessions",
                        to="backlog.agentaccount",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60)),
                ("service", models.CharField(max_length=100)),
                ("topics", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="GitHubAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("connected_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("problem_at", models.DateTimeField(null=True)),
                ("backoff_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField(default=uuid.uuid4)),
                ("revision", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("polled_at", models.DateTimeField(null=True)),
                ("queue_paused_at", models.DateTimeField(null=True)),
                ("queue_paused_by", models.CharField(blank=True, max_length=200)),
                ("members_may_consent", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=50, unique=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("holder", models.UUIDField()),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("target", models.CharField(db_index=True, max_length=20)),
                ("payload", models.JSONField()),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("url", models.TextField()),
                ("state", models.CharField(blank=True, max_length=16)),
                ("draft", models.BooleanField(default=False)),
                ("base_branch", models.TextField(blank=True)),
                ("conflicts", models.BooleanField(default=False)),
                ("changed_files", models.PositiveIntegerField(default=0)),
                ("additions", models.PositiveIntegerField(default=0)),
                ("deletions", models.PositiveIntegerField(default=0)),
                ("checks", models.CharField(default="none", max_length=16)),
                ("failing_checks", models.JSONField(default=list)),
                ("review", models.CharField(default="none", max_length=32)),
                ("review_comments", models.JSONField(default=list)),
                ("closing_comment", models.TextField(blank=True)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("merged_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True
                    ),
                ),
                ("tried_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("problem_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "store",
                    models.CharField(
                        choices=[
                            ("environment", "the environment"),
                            ("keychain", "the operating system's keychain"),
                            ("database", "the database, encrypted"),
                        ],
                        max_length=16,
                    ),
                ),
                ("ciphertext", models.TextField(blank=True)),
                ("saved_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "username",
                    models.CharField(
                        max_length=64,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("admin", "Admin"), ("member", "Member"), ("viewer", "Viewer")],
                        default="member",
                        max_length=16,
                    ),
                ),
                ("is_active", models.BooleanField(default=True)),
                ("deactivations", models.PositiveIntegerField(default=0)),
            ],
            options={
                "ordering": ["username"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("username"), name="one_user_per_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="AccessLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                (
                    "purpose",
                    models.CharField(
                        choices=[("join", "Join"), ("reset", "Reset"), ("sign_in", "Sign In")],
                        max_length=16,
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        blank=True,
                        choices=[("admin", "Admin"), ("member", "Member"), ("viewer", "Viewer")],
                        max_length=16,
                    ),
                ),
                ("invitee", models.CharField(blank=True, max_length=64)),
                ("issued_by", models.CharField(blank=True, max_length=200)),
                ("expires_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HistorySync",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="backlog.agentaccount",
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("listed", models.BooleanField(default=False)),
                ("tokens", models.JSONField(default=list)),
                ("left_out", models.JSONField(default=list)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Patch",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="backlog.agentsession",
                    ),
                ),
                ("diff", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("base_commit", models.TextField(blank=True)),
                ("commit_message", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="SessionCopy",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="backlog.agentsession",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("remaining", "Remaining"),
                            ("copied", "Copied"),
                            ("failed", "Failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("listed_at", models.DateTimeField()),
                ("stamp", models.TextField(blank=True)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="agentsession",
            name="sender",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("remote_id", models.CharField(max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("plan", "plan"),
                            ("plan_approved", "plan_approved"),
                            ("user_message", "user_message"),
                            ("agent_message", "agent_message"),
                            ("progress", "progress"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("other", "other"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("title", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("steps", models.JSONField(default=list)),
                ("commands", models.JSONField(default=list)),
                ("changed_code", models.BooleanField(default=False)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="activities",
                        to="backlog.agentsession",
                    ),
                ),
            ],
            options={
                "ordering": ["created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="BacklogItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=300)),
                ("description", models.TextField(blank=True)),
                ("acceptance_criteria", models.JSONField(blank=True, default=list)),
                ("branch", models.CharField(blank=True, max_length=255)),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Urgent"),
                            (2, "High"),
                            (3, "Medium"),
                            (4, "Low"),
                            (5, "No priority"),
                        ],
                        default=5,
                    ),
                ),
                ("issue_url", models.TextField(blank=True)),
                ("import_key", models.CharField(blank=True, db_index=True, max_length=255)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("idea", "Idea"),
                            ("ready", "Ready"),
                            ("in_progress", "In progress"),
                            ("review", "Review"),
                            ("done", "Done"),
                            ("archived", "Archived"),
                        ],
                        default="idea",
                        max_length=16,
                    ),
                ),
                (
                    "previous_status",
                    models.CharField(
                        choices=[
                            ("idea", "Idea"),
                            ("ready", "Ready"),
                            ("in_progress", "In progress"),
                            ("review", "Review"),
                            ("done", "Done"),
                            ("archived", "Archived"),
                        ],
                        default="idea",
                        max_length=16,
                    ),
                ),
                ("position", models.FloatField(default=0)),
                ("moved_by_person", models.BooleanField(default=False)),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("moved_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "assignee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "blocked_by",
                    models.ManyToManyField(related_name="blocks", to="backlog.backlogitem"),
                ),
                (
                    "latest_session",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="backlog.agentsession",
                    ),
                ),
                ("labels", models.ManyToManyField(related_name="items", to="backlog.label")),
            ],
        ),
        migrations.AddField(
            model_name="agentsession",
            name="item",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="sessions",
                to="backlog.backlogitem",
            ),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("created", "Created"),
                            ("edited", "Edited"),
                            ("moved", "Moved"),
                            ("note", "Note"),
                            ("dispatched", "Dispatched"),
                            ("approved", "Approved"),
                            ("message", "Message"),
                            ("phase", "Phase"),
                            ("session", "Session"),
                            ("consent", "Consent"),
                            ("key", "Key"),
                            ("settings", "Settings"),
                            ("people", "People"),
                            ("token", "Token"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "phase",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting"),
                            ("sending", "Sending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("needs_approval", "Plan approval needed"),
                            ("needs_reply", "Reply needed"),
                            ("paused", "Paused"),
                            ("needs_review", "Needs Review"),
                            ("done", "Done"),
                            ("merged", "Merged"),
                            ("closed", "PR closed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("text", models.TextField()),
                ("superseded_prompt", models.TextField(blank=True)),
                ("actor", models.CharField(blank=True, max_length=200)),
                ("imported", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "item",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="backlog.backlogitem",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="backlog.agentsession",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="agentsession",
            name="pull_request",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="sessions",
                to="backlog.pullrequest",
            ),
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("operation", models.CharField(max_length=32)),
                ("request_id", models.CharField(max_length=200)),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="backlog.backlogitem",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=140)),
                ("default_agent", models.CharField(blank=True, max_length=32)),
                ("instructions", models.TextField(blank=True)),
                ("review_limit", models.PositiveIntegerField(null=True)),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("name")],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="one_repository_per_name",
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="pull_requests",
                to="backlog.repository",
            ),
        ),
        migrations.CreateModel(
            name="EgressConsent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=32)),
                ("granted_by", models.CharField(max_length=200)),
                ("granted_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="consents",
                        to="backlog.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="backlogitem",
            name="repository",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="items",
                to="backlog.repository",
            ),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="repository",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="sessions",
                to="backlog.repository",
            ),
        ),
        migrations.CreateModel(
            name="Screenshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("mime_type", models.CharField(max_length=16)),
                ("content", models.BinaryField()),
                (
                    "activity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="screenshots",
                        to="backlog.activity",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=32)),
                ("default_branch", models.TextField(blank=True)),
                ("branches", models.JSONField(default=list)),
                ("is_private", models.BooleanField(null=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="backlog.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(max_length=60)),
                ("secret_hash", models.CharField(max_length=64, unique=True)),
                ("read_only", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("used_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("content", models.BinaryField()),
                ("fetched", models.BooleanField(default=False)),
                ("repo", models.CharField(blank=True, max_length=140)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="activity",
            index=models.Index(fields=["session", "created_at", "id"], name="activity_order"),
        ),
        migrations.AddConstraint(
            model_name="activity",
            constraint=models.UniqueConstraint(
                fields=("session", "remote_id"), name="one_row_per_activity"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["kind", "id"], name="events_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(
                fields=("user", "operation", "request_id"), name="one_receipt_per_request"
            ),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=models.UniqueConstraint(
                fields=("repository", "number"), name="one_row_per_pull"
            ),
        ),
        migrations.AddConstraint(
            model_name="egressconsent",
            constraint=models.UniqueConstraint(
                fields=("repository", "agent"), name="one_consent_per_agent"
            ),
        ),
        migrations.AddIndex(
            model_name="backlogitem",
            index=models.Index(fields=["status", "position", "id"], name="board_order"),
        ),
        migrations.AddIndex(
            model_name="backlogitem",
            index=models.Index(
                fields=["repository", "status", "position", "id"], name="board_by_repo"
            ),
        ),
        migrations.AddIndex(
            model_name="backlogitem",
            index=models.Index(
                fields=["assignee", "status", "position", "id"], name="board_by_assignee"
            ),
        ),
        migrations.AddIndex(
            model_name="backlogitem",
            index=models.Index(fields=["status", "latest_session"], name="attempted_items"),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(fields=["phase", "account"], name="sessions_by_phase"),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(fields=["created_at", "id"], name="sessions_by_age"),
        ),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(
                condition=models.Q(("stray", True)), fields=["stray"], name="stray_sessions"
            ),
        ),
        migrations.AddConstraint(
            model_name="agentsession",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("history", False),
                    (
                        "phase__in",
                        [
                            "waiting",
                            "sending",
                            "queued",
                            "running",
                            "needs_approval",
                            "needs_reply",
                            "paused",
                        ],
                    ),
                ),
                fields=("item",),
                name="one_open_session_per_item",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentsession",
            constraint=models.UniqueConstraint(
                condition=models.Q(("remote_id", ""), _negated=True),
                fields=("account", "remote_id"),
                name="one_session_per_remote_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.UniqueConstraint(
                fields=("repository", "agent"), name="one_source_per_agent"
            ),
        ),
    ]
