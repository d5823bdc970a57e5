// For each set of filters, how far each column was loaded and scrolled. Coming back restores it.
import { refresh } from "./live.js";
import { cardsIn } from "./moves.js";

const PAGE = 20;
const SPARE_CARDS = 10;
const board = document.getElementById("board");
const columns = () => [...board.querySelectorAll("[data-status]")];
const scrollerOf = (column) => (column.matches(".column") ? column.querySelector(".cards") : column);
const key = () => `place:${location.pathname}${location.search}`;
// A place that has yet to be reached, since its cards are still to be loaded.
let wanted = null;

function rememberPlace() {
  if (wanted) return;
  const place = { left: document.getElementById("columns")?.scrollLeft ?? 0 };
  for (const column of columns()) {
    place[column.dataset.status] = { cards: cardsIn(column).length, top: scrollerOf(column).scrollTop };
  }
  sessionStorage.setItem(key(), JSON.stringify(place));
}

/** The next refresh goes back to the place that was left at this address. */
function recallPlace() {
  wanted = JSON.parse(sessionStorage.getItem(key()));
}

function arrive() {
  if (!wanted) return;
  for (const column of columns()) scrollerOf(column).scrollTop = wanted[column.dataset.status]?.top ?? 0;
  if (wanted.left) document.getElementById("columns").scrollLeft = wanted.left;
  wanted = null;
}

// An update brings back as many cards as have been loaded.
board.addEventListener("live:refresh", ({ detail }) => {
  for (const column of columns()) {
    const { status } = column.dataset;
    // A column that is shown to its end has room to grow, so that no card is pushed off it.
    const loaded = cardsIn(column).length + (column.querySelector(".more") ? 0 : SPARE_CARDS);
    // In whole pages, so that most tabs ask for the same board and share one drawing of it.
    const pages = Math.ceil(Math.max(loaded, wanted?.[status]?.cards ?? 0) / PAGE);
    detail.url.searchParams.set(status, pages * PAGE);
  }
});

board.addEventListener("live:refreshed", arrive);
board.addEventListener("filters:changing", rememberPlace);
board.addEventListener("filters:changed", recallPlace);
addEventListener("pagehide", rememberPlace);

recallPlace();
// A phone shows one column at a time, and an empty one looks like an empty board.
const returning = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
if (matchMedia("(width < 40rem)").matches && !returning) {
  board.querySelector(".card")?.closest("[data-status]").scrollIntoView({ block: "nearest", inline: "start" });
  delete wanted?.left;
}
const isShort = (column) => column.querySelector(".more") && cardsIn(column).length < wanted[column.dataset.status]?.cards;
if (wanted && columns().some(isShort)) refresh();
else arrive();
