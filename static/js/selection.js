// The selection maps item ids to the column where each was last seen. It outlives the page and the
// cards that show it, and may hold some that were never loaded.
import { isForPage } from "./keys.js";
import { refresh } from "./live.js";
import { announce, toast } from "./messages.js";
import { cardsIn } from "./moves.js";

const board = document.getElementById("board");
const bar = document.getElementById("selection");
const limit = Number(bar.dataset.limit);
const KEY = `selection:${document.body.dataset.user}:${location.pathname}`;
const selected = new Map(JSON.parse(sessionStorage.getItem(KEY)));
const statusOf = (node) => node.closest("[data-status]").dataset.status;
const idsOf = (cards) => cards.map((card) => card.dataset.item);
// Where a shift-click's range starts.
let anchor = null;

function paint() {
  for (const card of cardsIn(board)) {
    card.querySelector(".card-select").checked = selected.has(card.dataset.item);
    if (selected.has(card.dataset.item)) selected.set(card.dataset.item, statusOf(card));
  }
  for (const box of board.querySelectorAll(".column-select")) {
    const ids = idsOf(cardsIn(box.closest(".column")));
    const some = ids.some((id) => selected.has(id));
    box.checked = some && ids.every((id) => selected.has(id));
    box.indeterminate = some && !box.checked;
  }
  bar.hidden = !selected.size;
  bar.elements.items.value = [...selected.keys()].join(",");
  bar.elements.seen.value = [...selected.values()].join(",");
  sessionStorage.setItem(KEY, JSON.stringify([...selected]));
  bar.querySelector("strong").textContent = `${selected.size} selected`;
}

function select(ids, wanted, status = "") {
  for (const id of ids) {
    if (!wanted) selected.delete(id);
    else if (selected.size < limit) selected.set(id, status);
  }
  if (wanted && !ids.every((id) => selected.has(id))) {
    toast(`You can select ${limit} items at a time. Act on these, then select the rest.`, "error");
  }
  paint();
  announce(`${selected.size} selected`);
}

function clear() {
  if (bar.contains(document.activeElement)) document.getElementById("main").focus();
  selected.clear();
  anchor = null;
  paint();
}

function rangeTo(card) {
  const cards = cardsIn(card.parentElement);
  const ends = [cards.indexOf(anchor), cards.indexOf(card)];
  return ends[0] < 0 ? [card] : cards.slice(Math.min(...ends), Math.max(...ends) + 1);
}

/** The server names every item that the filters leave in the column, loaded or not. */
async function selectColumn(column, wanted) {
  const query = new URLSearchParams(location.search);
  query.set("status", column.dataset.status);
  try {
    const { items } = await (await fetch(`${bar.dataset.columnUrl}?${query}`)).json();
    select(items.map(String), wanted, column.dataset.status);
  } catch {
    paint();
    toast("The column could not be selected. Check your connection and try again.", "error");
  }
}

board.addEventListener("click", (event) => {
  const { target, shiftKey } = event;
  if (target.matches(".column-select")) selectColumn(target.closest(".column"), target.checked);

  const shiftClicked = shiftKey && target.matches(".card-title");
  if (!shiftClicked && !target.matches(".card-select")) return;
  if (shiftClicked) event.preventDefault();
  const card = target.closest(".card");
  select(idsOf(shiftKey ? rangeTo(card) : [card]), !selected.has(card.dataset.item));
  anchor = card;
});

document.addEventListener("click", ({ target }) => {
  const ids = target.closest("[data-selects]")?.dataset.selects;
  if (ids) select(ids.trim().split(" "), true);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isForPage(event)) clear();
});

document.addEventListener("selection:used", () => {
  clear();
  refresh();
});

bar.addEventListener("reset", clear);
board.addEventListener("live:refreshed", paint);
board.addEventListener("htmx:afterSettle", paint);
paint();
