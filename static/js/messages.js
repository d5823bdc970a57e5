const TOAST_MS = 5000;
const ANNOUNCEMENT_MS = 30000;
const toasts = document.getElementById("toasts");

/** Show a message. An error stays until it is dismissed or replaced. */
export function toast(text, tone = "success") {
  const node = document.getElementById(`toast-${tone}`).content.firstElementChild.cloneNode(true);
  toasts.replaceChildren(node);
  // Screen readers speak a change to a live region, so the text follows the region in.
  setTimeout(() => node.querySelector("p").replaceChildren(...withConsentLink(text)));
  expire(node);
  return node;
}

/** Only the path is followed, so the link stays on this board whatever the text says. */
function withConsentLink(text) {
  const [, before, address, path] = text.match(/^(.*\s)(https?:\/\/[^\s/]+(\/consent\/\S+))$/s) ?? [];
  if (!address) return [text];
  return [before, Object.assign(document.createElement("a"), { href: path, textContent: address })];
}

/** The same, for a page that is about to be left. */
export const toastOnNextPage = (text) => sessionStorage.setItem("toast", text);

/** Say something to screen readers only. */
export function announce(text, urgency = "polite") {
  const line = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById(`announce-${urgency}`).append(line);
  setTimeout(() => line.remove(), ANNOUNCEMENT_MS);
}

/** A modal dialog silences all that is outside it, so messages go where the person is. */
const messages = document.getElementById("messages");
export function keepMessagesIn(parent) {
  if (messages.parentElement === parent) return;
  for (const region of messages.querySelectorAll("[aria-live]")) region.replaceChildren();
  if (parent !== document.body) toasts.replaceChildren();
  parent.append(messages);
}

function expire(node) {
  if (node.role !== "alert") setTimeout(() => node.remove(), TOAST_MS);
}

[...toasts.children].forEach(expire);
if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
toasts.addEventListener("click", ({ target }) => target.closest("button")?.parentElement.remove());
