// Refuses an oversized file before it is sent, and shows how far an import has got.
import { toast, toastOnNextPage } from "./messages.js";

const LOST = "No answer came. Look at the board, or choose Import again: nothing is imported twice.";
const SIGNED_OUT = "You are signed out, so nothing was imported. Reload this page to sign in.";
const UNSEEN = "Choose Update preview first, to see what your changes would import.";
const say = (form, text) => (form.querySelector("[role=status]").textContent = text);

document.querySelector("[data-max-bytes]")?.addEventListener("change", ({ target: input }) => {
  const limit = Number(input.dataset.maxBytes);
  input.setCustomValidity(input.files[0]?.size > limit ? input.dataset.tooLarge : "");
  input.reportValidity();
});

for (const form of document.querySelectorAll("[data-busy]:has([role=status])")) {
  form.addEventListener("submit", () => say(form, form.dataset.busy));
  addEventListener("pageshow", () => say(form, ""));
}

document.getElementById("import")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const bar = form.querySelector("progress");
  if (!bar.hidden) return;
  if (hasUnseenChoices()) return toast(UNSEEN, "error");
  bar.hidden = false;
  say(form, "Reading…");
  const { message, error } = await run(form, bar).catch(() => ({ error: LOST }));
  if (message) {
    toastOnNextPage(message);
    location.assign(form.dataset.next);
  } else {
    bar.hidden = true;
    bar.removeAttribute("value");
    say(form, "");
    toast(error, "error");
  }
});

const hasUnseenChoices = () =>
  [...document.querySelectorAll("#mapping option:checked")].some((each) => !each.defaultSelected);

async function run(form, bar) {
  const response = await fetch(form.action, {
    method: "POST",
    body: new FormData(form),
    // The second asks for a refusal as plain text.
    headers: { Accept: "application/x-ndjson", "HX-Request": "true" },
  });
  if (response.redirected || response.status === 401) return { error: SIGNED_OUT };
  if (response.headers.get("Content-Type").startsWith("text/plain")) {
    return { error: await response.text() };
  }
  for await (const news of lines(response)) {
    if (!news.stage) return news;
    Object.assign(bar, { max: news.total, value: news.done });
    say(form, `${news.stage} ${news.done.toLocaleString()} of ${news.total.toLocaleString()}`);
  }
  return { error: LOST };
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const parts = (rest + chunk.value).split("\n");
    rest = parts.pop();
    yield* parts.map((line) => JSON.parse(line));
  }
}
