// The one request behind a drop and the Move menu. Moves show at once, and are sent in order.
import { refresh } from "./live.js";

let line = Promise.resolve();
let unanswered = 0;

export const cardsIn = (column) => [...column.querySelectorAll(".card:not([hidden])")];

/** Put an item at the top of a column, or below the card `after`. */
export function move(item, status, after) {
  const values = {
    status,
    after_id: after?.dataset.item ?? "",
    seen_status: item.closest("[data-status]").dataset.status,
  };
  const undo = show(item, status, after);
  const source = document.getElementById("move-menu");
  unanswered++;
  line = line
    .then(() => htmx.ajax("POST", `/items/${item.dataset.item}/move/`, { source, swap: "none", values }))
    .catch(undo)
    // If the server refused, this takes the item back.
    .then(() => --unanswered || refresh());
}

/** Give a function that takes it back. */
function show(item, status, after) {
  if (!item.matches(".card")) {
    const was = item.dataset.status;
    item.dataset.status = status;
    return () => (item.dataset.status = was);
  }
  const [home, focused] = [item.parentElement, document.activeElement];
  const neighbour = item.nextElementSibling;
  const cards = document.getElementById(`cards-${status}`);
  if (after) after.after(item);
  else if (cards) cards.prepend(item);
  else item.hidden = true;
  if (item.contains(focused)) focused.focus({ preventScroll: true });
  return () => {
    item.hidden = false;
    home.insertBefore(item, neighbour?.parentElement === home ? neighbour : null);
  };
}

// The page is ahead of the server until every move is answered.
document.addEventListener("live:refresh", (event) => {
  if (unanswered) event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  if (unanswered > 1) event.preventDefault();
});
