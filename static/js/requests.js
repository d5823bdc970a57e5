// What happens after any htmx request: `done()` on the server, a refusal, or no answer.
import { isSignIn, refresh } from "./live.js";
import { toast } from "./messages.js";
import { closeModal } from "./modal.js";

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

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful && detail.elt.matches("form[data-reset]")) detail.elt.reset();
});

document.addEventListener("htmx:responseError", ({ detail: { xhr, elt } }) => {
  // They have now been told what has changed, so sending again means what the page then shows.
  if (xhr.status === 409) for (const seen of elt.querySelectorAll("[data-seen]")) delete seen.dataset.seen;
  const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(explained ? xhr.responseText : `The server answered ${xhr.status}. Try again.`, "error");
  refresh();
});

document.addEventListener("htmx:sendError", () => {
  toast("Cannot reach the server. Check your connection and try again.", "error");
});
