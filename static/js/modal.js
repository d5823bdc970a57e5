// A <dialog> swapped into #modal opens. When it closes, focus returns to what asked for it.
import { bookmark } from "./focus.js";
import { keepMessagesIn } from "./messages.js";

const modal = document.getElementById("modal");
let returnFocus = null;

export function closeModal() {
  const dialog = modal.querySelector("dialog");
  if (!dialog) return;
  dialog.close();
  keepMessagesIn(document.body);
  modal.replaceChildren();
  returnFocus?.();
}

function show(dialog) {
  dialog.showModal();
  keepMessagesIn(dialog);
  dialog.querySelector("[data-error], [aria-invalid=true]")?.focus();
  dialog.querySelector("[data-undecided]")?.parentElement.scrollIntoView({ block: "nearest" });
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.target === modal && !modal.contains(detail.elt)) returnFocus = bookmark(detail.elt);
});

// After settling, because that is when htmx gives focus to an autofocus field.
modal.addEventListener("htmx:afterSettle", () => {
  const dialog = modal.querySelector("dialog:not([open])");
  if (dialog) show(dialog);
});

document.addEventListener(
  "close",
  ({ target }) => {
    if (modal.contains(target)) closeModal();
    else if (!document.querySelector("dialog[open]")) keepMessagesIn(document.body);
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  target.closest("[data-close]")?.closest("dialog").close();
  const opener = target.closest("[data-opens]");
  if (opener) {
    opener.closest(":popover-open")?.hidePopover();
    show(document.getElementById(opener.dataset.opens));
  }
});
