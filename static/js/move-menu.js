// One menu serves every item on the page.
import { bookmark } from "./focus.js";
import { cardsIn, move } from "./moves.js";

const GAP = 4;
const menu = document.getElementById("move-menu");
const entries = () => [...menu.querySelectorAll("button:not([hidden])")];
let item, returnFocus;

/** Where each entry would put the item, as [status, the card above]. Nothing if it is there. */
function destination({ dataset: { to, shift } }) {
  const column = item.closest("[data-status]");
  if (!column) return null;
  const { status } = column.dataset;
  if (to) return to === status ? null : [to];

  const cards = cardsIn(column);
  const index = cards.indexOf(item);
  if (index < 0) return null;
  if (shift === "down") return cards[index + 1] ? [status, cards[index + 1]] : null;
  return index > 0 ? [status, shift === "up" ? cards[index - 2] : null] : null;
}

function open(button) {
  item = button.closest("[data-item]");
  returnFocus = bookmark(item.contains(document.activeElement) ? document.activeElement : button);
  for (const entry of menu.querySelectorAll("button")) entry.hidden = !destination(entry);
  menu.showPopover();

  const { left, bottom } = button.getBoundingClientRect();
  const fit = (wanted, size, room) => `${Math.max(GAP, Math.min(wanted, room - size - GAP))}px`;
  menu.style.left = fit(left, menu.offsetWidth, innerWidth);
  menu.style.top = fit(bottom + GAP, menu.offsetHeight, innerHeight);
  entries()[0].focus();
}

function close() {
  menu.hidePopover();
  returnFocus();
}

function choose(entry) {
  const place = destination(entry);
  close();
  if (!place) return;
  move(item, ...place);
  if (item.matches(".card")) item.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function navigate(event) {
  const all = entries();
  const index = all.indexOf(document.activeElement);
  const next = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: -1 }[event.key];
  if (next !== undefined) all.at(next % all.length).focus();
  else if (event.key === "Escape" || event.key === "Tab") close();
  else return;
  event.preventDefault();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-item] [aria-haspopup=menu]");
  const entry = target.closest("#move-menu button");
  if (button) open(button);
  else if (entry) choose(entry);
});
menu?.addEventListener("keydown", navigate);
