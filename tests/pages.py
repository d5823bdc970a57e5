"""A page's forms, to send later as a browser would: with what the page held when it was drawn."""

from html.parser import HTMLParser

from django.test import Client


class Forms(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found, self._textarea = {}, None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        is_sent = given.get("type") not in ("checkbox", "radio") or "checked" in given
        if tag == "form":
            self._fields = self.found.setdefault(given.get("hx-post") or given.get("action"), {})
        elif tag == "textarea" and "name" in given:
            self._textarea = given["name"]
            self._fields[self._textarea] = ""
        elif tag == "input" and self.found and "name" in given and is_sent:
            self._fields[given["name"]] = given.get("value") or "on" * ("checked" in given)

    def handle_endtag(self, tag):
        self._textarea = None

    def handle_data(self, text):
        if self._textarea:
            self._fields[self._textarea] += text.removeprefix("\n")


class Form:
    def __init__(self, client, action, page):
        self.client, self.action, self.fields = client, action, Forms(page).found[action]

    def send(self, **changes):
        """A value of None unticks a box."""
        data = {name: value for name, value in (self.fields | changes).items() if value is not None}
        return self.client.post(self.action, data, headers={"HX-Request": "true"})

    def redrawn(self, answer):
        return Form(self.client, self.action, answer.text)


def form_on(actor, page, action=None):
    client = Client()
    client.force_login(actor.user)
    return Form(client, action or page.partition("?")[0], client.get(page).text)
