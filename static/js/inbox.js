// The up and down arrows go from row to row, and Tab goes through a row's controls.
import { isForPage } from "./keys.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1 };

document.addEventListener("keydown", (event) => {
  if (!(event.key in STEPS) || !isForPage(event)) return;
  const rows = [...document.querySelectorAll(".entry")];
  const row = rows[rows.indexOf(event.target.closest(".entry")) + STEPS[event.key]];
  if (!row) return;
  event.preventDefault();
  row.querySelector("h2 a").focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
});
