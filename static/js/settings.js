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
  if (elt.id === "agent-key" && xhr.status) elt.reset();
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
