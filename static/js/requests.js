// Sending a form, and what follows: `done()` on the server, a refusal, or no answer.
import { forget, remember } from "./drafts.js";
import { isSignIn, refresh } from "./live.js";
import { toast } from "./messages.js";
import { closeModal } from "./modal.js";

// A page that has not been replaced by then may send its form again.
const RESEND_MS = 10000;
const TEXT = "textarea:not([readonly]), input[type=text]:not([readonly])";
const sending = new WeakMap();
let lost = null;

// Signing in, here or in another tab, changes the token that this page was drawn with.
function csrfToken() {
  const name = `${document.body.dataset.csrfCookie}=`;
  return document.cookie.split("; ").find((each) => each.startsWith(name))?.slice(name.length);
}

document.addEventListener(
  "submit",
  ({ target: { elements } }) => {
    if (elements.csrfmiddlewaretoken && csrfToken()) elements.csrfmiddlewaretoken.value = csrfToken();
  },
  { capture: true },
);

document.addEventListener("htmx:configRequest", ({ detail: { verb, elt, headers, parameters } }) => {
  if (verb !== "post") return;
  if (csrfToken()) {
    headers["X-CSRFToken"] = csrfToken();
    delete parameters.csrfmiddlewaretoken;
  }
  if (elt.dataset.unanswered) headers["X-Unanswered"] = "1";
});

// A refusal can come back between two clicks, and the second must not go through it.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("form[method=post] [type=submit]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

// Without htmx, a second click would throw the first one's answer away.
let submittedAt = null;
addEventListener("pageshow", () => (submittedAt = null));
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (submittedAt && event.timeStamp - submittedAt < RESEND_MS) event.preventDefault();
  else submittedAt = event.timeStamp;
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb !== "post" || !elt.matches("form")) return;
  const fields = [...elt.querySelectorAll(TEXT)];
  sending.set(xhr, { form: elt, fields: fields.map((field) => [field, field.value]) });
  // The answer replaces or closes a dialog, and would take with it whatever is typed meanwhile.
  if (elt.closest("dialog")) for (const field of fields) field.readOnly = true;
  // On the request itself, because the answer may take the form out of the page.
  xhr.addEventListener("loadend", () => answered(xhr));
});

function answered(xhr) {
  const { form, fields } = sending.get(xhr);
  for (const [field] of fields) field.readOnly = false;
  if (xhr.status && isSignIn(xhr.responseURL)) return;
  if (!xhr.status || xhr.status >= 500) {
    // It may have been acted on. Sent again with the same id, it will not be acted on twice.
    form.dataset.unanswered = "yes";
  } else {
    delete form.dataset.unanswered;
    const id = form.elements.form_id;
    if (id) id.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
  if (xhr.getResponseHeader("X-Final")) {
    forget(form);
    if (form.matches("[data-reset]")) fields.forEach(([field, sent]) => keepOnlyWhatIsNew(field, sent));
  } else if (form.isConnected) {
    remember(form);
  }
}

function keepOnlyWhatIsNew(field, sent) {
  if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length).trimStart();
  if (field.value) remember(field.form, field.name);
}

document.addEventListener("done", ({ detail }) => {
  closeModal();
  if (detail.message) toast(detail.message);
  refresh();
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (isSignIn(event.detail.xhr.responseURL)) {
    event.preventDefault();
    location.reload();
  }
});

document.addEventListener("htmx:responseError", ({ detail: { xhr, elt } }) => {
  // They have now been told what has changed, so sending again means what the page then shows.
  if (xhr.status === 409) for (const seen of elt.querySelectorAll("[data-seen]")) delete seen.dataset.seen;
  const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(explained ? xhr.responseText : `The server answered ${xhr.status}. Try again.`, "error");
  refresh();
});

document.addEventListener("htmx:sendError", () => {
  lost = toast("Cannot reach the server. Check your connection and try again.", "error");
});

document.addEventListener("live:reached", () => {
  const back = "Connected again. Your last action may not have gone through, and is safe to repeat.";
  if (lost?.isConnected && !lost.textContent.includes(back)) lost = toast(back, "error");
});

document.addEventListener("htmx:afterOnLoad", () => lost?.remove());
