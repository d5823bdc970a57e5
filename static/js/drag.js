import { cardsIn, move } from "./moves.js";

const MARKS = ["drop-here", "drop-first", "drop-below"];
const board = document.getElementById("board");
let dragged = null;

function landing({ target, clientY }) {
  const column = dragged && target.closest(".column");
  if (!column) return {};
  const after = cardsIn(column).findLast((card) => {
    const { top, height } = card.getBoundingClientRect();
    return card !== dragged && top + height / 2 < clientY;
  });
  return { column, after };
}

function mark({ column, after }) {
  for (const node of board.querySelectorAll(".drop-here, .drop-below")) {
    node.classList.remove(...MARKS);
  }
  column?.classList.add("drop-here");
  if (after) after.classList.add("drop-below");
  else column?.classList.add("drop-first");
}

function drop(card, { column, after }) {
  const cards = cardsIn(column);
  const isThere = cards.includes(card) && cards[cards.indexOf(card) - 1] === after;
  if (!isThere) move(card, column.dataset.status, after);
}

board.addEventListener("dragstart", (event) => {
  if (!event.target.matches?.(".card")) return;
  dragged = event.target;
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setData("text/plain", dragged.querySelector("a").href);
  dragged.classList.add("dragged");
});

for (const type of ["dragenter", "dragover"]) {
  board.addEventListener(type, (event) => {
    const place = landing(event);
    if (place.column) event.preventDefault();
    mark(place);
  });
}

board.addEventListener("drop", (event) => {
  const place = landing(event);
  if (!place.column) return;
  event.preventDefault();
  drop(dragged, place);
});

board.addEventListener("dragend", () => {
  dragged?.classList.remove("dragged");
  dragged = null;
  mark({});
});

board.addEventListener("live:refresh", (event) => {
  if (dragged) event.preventDefault();
});
