import "./drag.js";
import "./filters.js";
import "./move-menu.js";
import { isForPage } from "./keys.js";
import { cardsIn } from "./moves.js";

const SPARE_CARDS = 10;
const board = document.getElementById("board");
const columns = () => [...board.querySelectorAll("[data-status]")];

// A phone shows one column at a time, and an empty one looks like an empty board.
const firstCard = board.querySelector("[data-status] .card");
const returning = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
if (matchMedia("(width < 40rem)").matches && !returning) {
  firstCard?.closest("[data-status]").scrollIntoView({ block: "nearest", inline: "start" });
}

// An update brings back as many cards as have been loaded.
board.addEventListener("live:refresh", ({ detail }) => {
  for (const column of columns()) {
    const loaded = cardsIn(column).length;
    // A column that is shown to its end has room to grow, so that no card is pushed off it.
    const spare = column.querySelector(".more") ? 0 : SPARE_CARDS;
    detail.url.searchParams.set(column.dataset.status, loaded + spare);
  }
});

function neighbour(card, key) {
  const filled = columns().map(cardsIn).filter((cards) => cards.length);
  if (!card) return filled[0]?.[0];
  const x = filled.findIndex((cards) => cards.includes(card));
  const y = filled[x].indexOf(card);
  if (key === "ArrowUp") return filled[x][y - 1];
  if (key === "ArrowDown") return filled[x][y + 1];
  const beside = filled[key === "ArrowLeft" ? x - 1 : x + 1];
  return beside?.[Math.min(y, beside.length - 1)];
}

document.addEventListener("keydown", (event) => {
  const searching = event.target.id === "search";
  if (searching && event.key === "Escape" && !event.target.value) event.target.blur();
  const leavingSearch = searching && event.key === "ArrowDown";
  if (!leavingSearch && !(event.key.startsWith("Arrow") && isForPage(event))) return;

  const card = neighbour(event.target.closest(".card"), event.key);
  if (!card) return;
  event.preventDefault();
  card.querySelector("a").focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest", inline: "nearest" });
});
