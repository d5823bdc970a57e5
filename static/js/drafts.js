// What is typed into a form stays in this tab until the form has been sent or the draft discarded.
// A draft keeps the hidden fields that say what its writer saw, so it is judged as if sent then.
const { user, posted } = document.body.dataset;
const TEXT = "textarea, input[type=text]";
// A box that has to be ticked is a person's word, which is given afresh each time.
const KEPT = `:is(${TEXT}, select, input[type=checkbox]:not([required], [name=consent])):not([data-no-draft])`;
const SEEN = "[data-seen], [name=form_id]";
const known = new WeakSet();

const keyOf = (form) => `draft:${user}:${form.getAttribute("hx-post") ?? form.action}`;
const keepsDrafts = (form) => user && form.matches("[method=post]:not([data-no-draft])") && form.querySelector(TEXT);
const stateOf = (field) => (field.type === "checkbox" ? "checked" : "value");
const valuesOf = (fields) => Object.fromEntries([...fields].map((field) => [field.name, field[stateOf(field)]]));
const load = (form) => JSON.parse(stored(form));

export const stored = (form) => sessionStorage.getItem(keyOf(form));

/** Store the fields typed in so far, as they are now. */
export function remember(form, name) {
  const names = new Set([...Object.keys(load(form)?.typed ?? {}), name]);
  const typed = [...form.querySelectorAll(KEPT)].filter((field) => names.has(field.name));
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

export function forget(form) {
  sessionStorage.removeItem(keyOf(form));
  document.getElementById(`${form.id}-draft`)?.remove();
}

function restore(form) {
  const draft = load(form);
  const now = valuesOf(form.querySelectorAll("[name]"));
  const differing = (values) => Object.keys(values).filter((name) => name in now && now[name] !== values[name]);
  if (!draft || !differing(draft.typed).length) return;
  const kept = { ...draft.typed, ...draft.hidden };
  const fill = (values) => {
    for (const name of differing(kept)) form.elements[name][stateOf(form.elements[name])] = values[name];
  };
  fill(kept);
  if (draft.unanswered) form.dataset.unanswered = draft.unanswered;
  form.closest("details")?.setAttribute("open", "");

  // A box on a page needs no remark, unless its text was written for something else.
  const isBox = form.matches("[data-reset]");
  const isOutdated = differing(draft.hidden).some((name) => name !== "form_id");
  if (isBox && !isOutdated) return;
  const notice = document.getElementById("draft-notice").content.firstElementChild.cloneNode(true);
  notice.id = `${form.id}-draft`;
  if (isBox) notice.querySelector("p").textContent = "You wrote this draft before the session moved on.";
  if (isOutdated && form.dataset.outdated) notice.querySelector("p").textContent = form.dataset.outdated;
  if (draft.unanswered) notice.querySelector("p").textContent = "You sent this, and no answer came. It is safe to send again.";
  notice.querySelector("button").addEventListener("click", () => {
    fill(now);
    delete form.dataset.unanswered;
    forget(form);
    form.querySelector(TEXT).focus();
  });
  if (isBox) form.before(notice);
  else form.prepend(notice);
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
  if (target.matches(KEPT) && target.name && target.form) remember(target.form, target.name);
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
