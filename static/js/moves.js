// The one request behind a drop and the Move menu. Moves show at once, and are sent in order.
import { refresh } from "./live.js";
import { toast } from "./messages.js";

const menu = document.getElementById("move-menu");
let line = Promise.resolve();
let unanswered = 0;
// Why, by item id. They are told together at the end, where no later message replaces them.
const failures = new Map();

export const cardsIn = (column) => [...column.querySelectorAll(".card:not([hidden])")];

/** Put an item at the top of a column, or below the card `after`. */
export function move(item, status, after) {
  const id = item.dataset.item;
  const values = {
    status,
    after_id: after?.dataset.item ?? "",
    seen_status: item.closest("[data-status]").dataset.status,
    ask: 1,
  };
  const undo = show(item, status, after);
  unanswered++;
  line = line.then(async () => {
    // A move starts from where the one before it would have put the item.
    if (!failures.has(id)) await send(id, values, undo);
    if (--unanswered) return;
    if (failures.size) toast([...failures.values()].join(" "), "error");
    failures.clear();
    refresh();
  });
}

async function send(id, values, undo) {
  let xhr;
  menu.addEventListener("htmx:beforeSend", ({ detail }) => (xhr = detail.xhr), { once: true });
  await htmx.ajax("POST", `/items/${id}/move/`, { source: menu, swap: "none", values }).catch(() => {});
  if (xhr.status === 204) return;
  // The answer is a question, such as whether to mark unmerged work done.
  if (xhr.getResponseHeader("HX-Retarget")) return undo();
  const isExplained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  failures.set(id, isExplained ? xhr.responseText : `#${id} may not have moved, as no answer came. Try again.`);
  undo();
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
