from playwright.sync_api import expect

INJECTED = """() => {
  const script = document.createElement("script");
  script.textContent = "document.title = 'Taken over'";
  document.body.append(script);
}"""


def test_markup_that_got_into_a_page_could_not_run(page, page_errors):
    page.goto("/")
    with page.context.expect_console_message():
        page.evaluate(INJECTED)

    expect(page).to_have_title("Board · Backlog Dispatcher")
    assert "script-src" in page_errors.pop()
