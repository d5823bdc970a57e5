import { refresh } from "./live.js";

// A plan's button fills in the caps and saves them.
document.addEventListener("click", ({ target }) => {
  const plan = target.closest("button[data-concurrent]");
  if (!plan) return;
  plan.form.elements.concurrent.value = plan.dataset.concurrent;
  plan.form.elements.daily.value = plan.dataset.daily;
  plan.form.requestSubmit();
});

// A key that has reached the server leaves the page, whether or not it worked.
document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
  if (elt.matches("[data-key-form]") && xhr.status) elt.reset();
});

// A box that saves itself shows what the server holds, except while a click is on its way there.
const saving = new Set();
function showSaved() {
  for (const form of document.querySelectorAll("[data-saves-itself]")) if (!saving.has(form)) form.reset();
}
document.addEventListener("live:refreshed", showSaved);
document.addEventListener("htmx:beforeRequest", ({ detail }) => saving.add(detail.elt));
document.addEventListener("htmx:afterRequest", ({ detail: { elt, successful } }) => {
  saving.delete(elt);
  if (!successful && elt.matches("[data-saves-itself]")) elt.reset();
});

// A page on plain HTTP has no clipboard, so the text is selected too.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button[data-copy-text]");
  if (!button) return;
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
});

// A model is one agent's, so it does not outlast a change of agent.
document.addEventListener("change", ({ target }) => {
  if (target.name === "default_agent") target.form.elements.default_model.value = "";
});

// A secret is shown once, so a double click must not dismiss it.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("[data-shown-once] :is(a, [data-close])")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

// The page behind the secret lists what it belongs to.
document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.querySelector("[data-shown-once]")) refresh();
});
