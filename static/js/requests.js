// Sending a form, and what follows: `done()` on the server, a refusal, or no answer.
import { forget, remember, stored } from "./drafts.js";
import { isSignIn, refresh } from "./live.js";
import { toast } from "./messages.js";
import { closeModal } from "./modal.js";

// A page that has not been replaced by then may send its form again.
const RESEND_MS = 10000;
const TEXT = "textarea:not([readonly]), input[type=text]:not([readonly])";
const { user } = document.body.dataset;
const sending = new WeakMap();
let lost = null;
// The dialog, if any, from which the request that is now being answered was sent.
let answering = null;

// Signing in, here or in another tab, changes the token that this page was drawn with.
function csrfToken() {
  const name = `${document.body.dataset.csrfCookie}=`;
  return document.cookie.split("; ").find((each) => each.startsWith(name))?.slice(name.length);
}

document.addEventListener(
  "submit",
  ({ target: { elements } }) => {
    // Signed in, it could be someone else by now, and only htmx can say whose page this is.
    if (!user && elements.csrfmiddlewaretoken && csrfToken()) elements.csrfmiddlewaretoken.value = csrfToken();
  },
  { capture: true },
);

document.addEventListener("htmx:configRequest", ({ detail: { verb, elt, headers, parameters } }) => {
  if (verb !== "post") return;
  headers["X-Drawn-For"] = user;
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
    if (event.detail < 2 || !event.target.closest("form[method=post] [type=submit], button[hx-post]")) return;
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
  const dialog = elt.closest("dialog");
  xhr.addEventListener("readystatechange", () => (answering = dialog));
  if (requestConfig.verb !== "post" || !elt.matches("form")) return;
  const fields = [...elt.querySelectorAll(TEXT)];
  // Until it is answered, it may have been acted on. With the same id, it will not be twice.
  // A form that edits what exists makes nothing twice, so it needs no such care.
  if (fields.length && !elt.querySelector("[name^=initial-]")) elt.dataset.unanswered = "yes";
  remember(elt);
  sending.set(xhr, { form: elt, draft: stored(elt), fields: fields.map((field) => [field, field.value]) });
  // The answer replaces or closes a dialog, and would take with it whatever is typed meanwhile.
  if (dialog) for (const field of fields) field.readOnly = true;
  // On the request itself, because the answer may take the form out of the page.
  xhr.addEventListener("loadend", () => answered(xhr));
});

function answered(xhr) {
  const { form, draft, fields } = sending.get(xhr);
  for (const [field] of fields) field.readOnly = false;
  if (!xhr.status || xhr.status >= 500 || isSignedOut(xhr)) return;
  delete form.dataset.unanswered;
  const id = form.elements.form_id;
  if (id) id.value = crypto.getRandomValues(new Uint32Array(4)).join("-");

  if (!xhr.getResponseHeader("X-Final")) {
    if (form.isConnected) remember(form);
  } else if (form.matches("[data-reset]")) {
    forget(form);
    fields.forEach(([field, sent]) => keepOnlyWhatIsNew(field, sent));
  } else {
    // The form may have been opened again meanwhile, and hold a draft of its own.
    if (stored(form) === draft) forget(form);
    followTheServer(form);
  }
}

/** A field that has been typed in ignores updates until it is reset. */
function followTheServer(form) {
  const numbers = form.querySelectorAll("input[type=number]");
  for (const field of numbers) field.defaultValue = field.value;
  if (numbers.length && !form.querySelector(TEXT)) form.reset();
}

const isSignedOut = (xhr) => xhr.status === 401 || isSignIn(xhr.responseURL);

function keepOnlyWhatIsNew(field, sent) {
  if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length).trimStart();
  if (field.value) remember(field.form, field.name);
}

document.addEventListener("done", ({ detail }) => {
  if (answering?.isConnected) closeModal();
  if (detail.message) toast(detail.message);
  refresh();
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (isSignedOut(event.detail.xhr)) {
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

document.addEventListener("htmx:sendError", ({ target }) => {
  target.querySelector?.(":scope > [data-retry]")?.replaceChildren("Try again");
  lost = toast("Cannot reach the server. Check your connection and try again.", "error");
});

document.addEventListener("live:reached", () => {
  const back = "Connected again. Your last action may not have gone through, and is safe to repeat.";
  if (lost?.isConnected && !lost.textContent.includes(back)) lost = toast(back, "error");
});

document.addEventListener("htmx:afterOnLoad", () => lost?.remove());
