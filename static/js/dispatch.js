// Dispatch stays disabled until consent is ticked. The server enforces the same.
function gate() {
  const consent = document.querySelector(".dispatch-form [name=consent]");
  for (const button of consent?.form.querySelectorAll(".actions [type=submit]") ?? []) {
    button.disabled = !consent.checked;
  }
}

document.addEventListener("change", gate);
document.addEventListener("htmx:afterSwap", gate);
window.addEventListener("pageshow", gate);
gate();

// Following a link in a refusal must not cost what has been typed.
document.addEventListener("click", ({ target }) => {
  target.closest(".dispatch-form [data-error] a")?.setAttribute("target", "_blank");
});

// Why the last attempt fell short, added to the prompt with one click.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-adds-to-prompt]");
  if (!button) return;
  const { prompt } = button.form.elements;
  prompt.value = `${prompt.value.trimEnd()}\n\n${button.dataset.addsToPrompt}`;
  prompt.dispatchEvent(new Event("input", { bubbles: true }));
  prompt.focus();
  prompt.scrollTop = prompt.scrollHeight;
  button.closest(".notice").remove();
});

// Picking another agent asks the server for that agent's form.
document.addEventListener("change", ({ target }) => {
  if (target.matches(".dispatch-form [name=pick]")) target.form.elements.switching.click();
});
