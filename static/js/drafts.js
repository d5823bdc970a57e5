// What is typed into a form stays in this tab until the form has been sent or the draft discarded.
// A draft keeps the hidden fields that say what its writer saw, so it is judged as if sent then.
const { user, posted } = document.body.dataset;
const TYPED = "textarea, input[type=text], select";
const SEEN = "[data-seen], [name=form_id]";
const known = new WeakSet();

const keyOf = (form) => `draft:${user}:${form.getAttribute("hx-post") ?? form.action}`;
const load = (form) => JSON.parse(sessionStorage.getItem(keyOf(form)));
const keepsDrafts = (form) => user && form?.method === "post" && form.querySelector("textarea, input[type=text]");
const valuesOf = (fields) => Object.fromEntries([...fields].map(({ name, value }) => [name, value]));

/** Store the fields typed in so far, as they are now. */
export function remember(form, name) {
  const names = new Set([...Object.keys(load(form)?.typed ?? {}), name]);
  const typed = [...form.querySelectorAll(TYPED)].filter((field) => names.has(field.name));
  if (!keepsDrafts(form) || !typed.length) return;
  const opened = typed.map((field) => form.elements[`initial-${field.name}`]).filter(Boolean);
  const hidden = valuesOf([...form.querySelectorAll(SEEN), ...opened]);
  const draft = { typed: valuesOf(typed), hidden, unanswered: form.dataset.unanswered };
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
  } catch {
    // Storage is full. The text is still in the form.
  }
}

export const forget = (form) => sessionStorage.removeItem(keyOf(form));

function restore(form) {
  const draft = load(form);
  const differs = ([name, value]) => form.elements[name] && form.elements[name].value !== value;
  if (!draft || !Object.entries(draft.typed).some(differs)) return;
  const changed = Object.entries({ ...draft.typed, ...draft.hidden }).filter(differs);
  const before = changed.map(([name]) => [name, form.elements[name].value]);
  const fill = (values) => values.forEach(([name, value]) => (form.elements[name].value = value));
  fill(changed);
  if (draft.unanswered) form.dataset.unanswered = draft.unanswered;
  form.closest("details")?.setAttribute("open", "");
  if (form.matches("[data-reset]")) return;

  const notice = document.getElementById("draft-notice").content.firstElementChild.cloneNode(true);
  notice.querySelector("button").addEventListener("click", () => {
    fill(before);
    forget(form);
    notice.remove();
    form.querySelector(TYPED).focus();
  });
  form.prepend(notice);
}

/** A form that answers a post already holds what was typed, and newer hidden fields. */
function meet(root, answersPost) {
  for (const form of root.querySelectorAll("form")) {
    if (known.has(form) || !keepsDrafts(form)) continue;
    known.add(form);
    if (answersPost) remember(form);
    else restore(form);
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(TYPED) && target.name && target.form) remember(target.form, target.name);
});
document.addEventListener("htmx:afterSwap", ({ detail }) => meet(document, detail.requestConfig?.verb === "post"));
document.addEventListener("live:refreshed", ({ target }) => meet(target, false));

// Without htmx, only the next page can tell whether a form went through.
document.addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (form.matches("[data-signs-out]")) sessionStorage.clear();
  else if (!defaultPrevented) sessionStorage.setItem("sent", keyOf(form));
});
const wentThrough = document.querySelector("#toasts [data-from-server].tone-success, [data-shown-once]");
if (wentThrough) sessionStorage.removeItem(sessionStorage.getItem("sent"));
sessionStorage.removeItem("sent");

// The sign-in page says why it has appeared.
if (user) sessionStorage.setItem("signed-in", user);
else if (sessionStorage.getItem("signed-in")) document.getElementById("sign-in-ended")?.removeAttribute("hidden");

meet(document, posted !== undefined);
