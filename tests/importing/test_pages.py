import json

import httpx
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from backlog import tasks
from backlog.formats.records import MAX_BYTES
from backlog.importing.uploads import MOST_EACH
from backlog.models import BacklogItem, Upload
from dispatcher.asgi import application
from tests.conftest import REPO
from tests.importing.conftest import JIRA
from tests.loops import run_apart


@pytest.fixture
def upload(client, member):
    client.force_login(member.user)

    def upload_(content, name="backlog.csv", **fields):
        file = SimpleUploadedFile(name, content.encode())
        return client.post("/import/", {"file": file, **fields})

    return upload_


def test_a_file_is_previewed_then_imported_once(client, upload):
    url = upload(JIRA.replace("Ship", "<b>Ship"), repo=REPO).url
    page = client.get(url).text
    assert "This adds 3 items" in page
    assert "&lt;b&gt;Ship the checkout" in page
    assert not BacklogItem.objects.exists()
    assert "Imported 3 items" in client.post(url, follow=True).text
    assert BacklogItem.objects.filter(repository__name=REPO).count() == 3
    assert "imported already" in client.post(url).text
    assert "nothing new to add" in client.get(upload(JIRA).url).text


def test_bad_rows_must_be_left_out_on_purpose(client, upload):
    url = upload("Title,Repo\nOne,\nTwo,?\n").url
    assert "Line 3: Give the repository" in client.get(url).text
    assert "Nothing was imported" in client.post(url).text
    client.post(url, {"skip_bad_rows": "on"})
    assert BacklogItem.objects.get().title == "One"


@pytest.mark.parametrize(
    ("content", "repo", "cause"),
    [("PK\x03\x04", "", "as CSV"), ("", "", "is empty"), ("Title\nOne", "?", "owner/name")],
)
def test_what_cannot_be_read_is_explained_on_the_form(upload, content, repo, cause):
    assert cause in upload(content, repo=repo).context["file_form"].errors.as_text()
    assert not Upload.objects.exists()


def test_an_upload_is_its_owners_and_does_not_stay(client, upload, admin, member, clock):
    urls = [upload(JIRA).url for _ in range(MOST_EACH + 1)]
    assert [client.get(url).status_code for url in urls] == [404] + [200] * MOST_EACH
    client.force_login(admin.user)
    assert client.get(urls[-1]).status_code == 404
    clock(Upload.LIFETIME)
    latest = upload(JIRA).url
    tasks.remove_expired()
    assert Upload.objects.get().get_absolute_url() == latest


def test_issues_are_imported_as_they_were_previewed(client, member, github):
    client.force_login(member.user)
    assert "no open issues" in client.post("/import/issues/", {"repo": REPO}).text
    github.add_issue(REPO, "Fix the total")
    url = client.post("/import/issues/", {"repo": REPO}).url
    github.add_issue(REPO, "Opened since")
    client.post(url)
    item = BacklogItem.objects.get()
    assert f'href="{item.issue_url}"' in client.get(item.get_absolute_url()).text


@pytest.mark.django_db(transaction=True)
def test_progress_and_refusals_are_streamed(client, upload):
    url = upload("Title,Repo\nOne,\nTwo,?\n").url

    def post(**fields):
        response = client.post(url, fields, headers={"Accept": "application/x-ndjson"})
        return [json.loads(line) for line in response.streaming_content]

    assert "Nothing was imported" in post()[-1]["error"]
    *stages, ending = post(skip_bad_rows="on")
    assert "Imported 1 item" in ending["message"]
    assert stages == [
        {"stage": "Checking", "done": 2, "total": 2},
        {"stage": "Saving", "done": 1, "total": 1},
    ]


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_a_viewer_can_download_an_export(client, viewer, item, kind):
    client.force_login(viewer.user)
    response = client.get(f"/export/{kind}/")
    assert response["Content-Disposition"].endswith(f'.{kind}"')
    assert item.title in response.getvalue().decode()


def test_an_oversized_upload_is_refused_before_it_is_read():
    async def never():
        raise AssertionError("The body was read.")
        yield

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(application)) as client:
            headers = {"Content-Length": str(2 * MAX_BYTES)}
            return await client.post("http://localhost/import/", content=never(), headers=headers)

    response = run_apart(post())
    assert (response.status_code, "50 MB" in response.text) == (413, True)


def test_a_choice_that_cannot_be_read_leads_back_to_the_preview(client, upload):
    url = upload("Title\n日本").url
    page = client.get(url, {"column": "Nope=title"}, follow=True).text
    assert all(fact in page for fact in ("“Nope”", "This adds 1 item"))


def test_text_that_no_page_can_hold_is_replaced_in_the_preview(client, upload):
    records = [{"title": "One", "\ud800": "\ud800"}, {"title": "Two", "status": "\ud800"}]
    assert "This adds 1 item" in client.get(upload(json.dumps(records), "a.json").url).text
