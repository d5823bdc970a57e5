from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from backlog.models import Channel, Topic
from backlog.models.notices import WEBHOOK
from backlog.notifications import channels
from backlog.queries.deliveries import deliveries_to
from backlog.web.helpers import actor_of, done, refusals_on
from backlog.web.settings.sections import render_section


class ChannelForm(forms.Form):
    url = forms.CharField(
        label="Webhook or Apprise URL",
        widget=forms.PasswordInput({"autocomplete": "off", "autofocus": True}),
        help_text="For example https://HOST/PATH, slack://A/B/C, discord://ID/TOKEN, ntfys://TOPIC "
        "or mailtos://USER:PASSWORD@HOST. It is kept like a key, and never shown again.",
    )
    name = forms.CharField(label="Name (optional)", required=False, max_length=channels.NAME_LIMIT)
    topics = forms.MultipleChoiceField(choices=Topic.choices, initial=Topic.values, required=False)


@require_safe
def section(request: HttpRequest) -> HttpResponse:
    shared = Channel.objects.filter(owner=None)
    context: dict[str, object] = {
        "channels": [(channel, deliveries_to(channel.target)) for channel in shared],
        "webhook": deliveries_to(WEBHOOK) if settings.WEBHOOK_URL else None,
    }
    return render_section(request, "settings/notifications.html", context, section="Notifications")


@require_http_methods(["GET", "POST"])
@sensitive_post_parameters("url")
def add(request: HttpRequest, own: bool = False) -> HttpResponse:
    actor = actor_of(request)
    (actor.require_member if own else actor.require_admin)()
    form = ChannelForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            channel = channels.add_channel(actor=actor, own=own, **form.cleaned_data)
            return _done(request, f"{channel} is added. Send it a test.")
    topics = Channel(owner=actor.user if own else None).possible_topics
    back = reverse("account-settings" if own else "notification-settings")
    context = {"form": form, "topics": topics, "back": back}
    return render(request, "settings/channel_new.html", context)


@require_POST
def choose(request: HttpRequest, channel_id: int) -> HttpResponse:
    """The page posts one `topic`, and `enabled` if it is ticked. Or `topics` gives them all."""
    actor, posted = actor_of(request), request.POST
    if "topic" in posted:
        topic, enabled = posted.get("topic", ""), "enabled" in posted
        channels.switch_topic(actor=actor, channel_id=channel_id, topic=topic, enabled=enabled)
    else:
        channels.choose_topics(actor=actor, channel_id=channel_id, topics=posted.getlist("topics"))
    return _done(request, "The events are saved.")


@require_POST
def send_test(request: HttpRequest, channel_id: int) -> HttpResponse:
    channels.send_test(actor=actor_of(request), channel_id=channel_id)
    return _done(request, "The test is on its way. Its result appears under the channel's name.")


@require_POST
def remove(request: HttpRequest, channel_id: int) -> HttpResponse:
    channels.remove_channel(actor=actor_of(request), channel_id=channel_id)
    return _done(request, "The channel is removed.")


def _done(request: HttpRequest, message: str) -> HttpResponse:
    return done(request, message, to=reverse("notification-settings"))
