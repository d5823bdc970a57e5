// Filters live in the URL, and what they filter is a live region of that URL.
import { refresh } from "./live.js";

const TYPING_PAUSE_MS = 200;
const filters = document.getElementById("filters");
let typing;

function applyFilters() {
  clearTimeout(typing);
  const chosen = [...new FormData(filters)].filter(([, value]) => value);
  const url = new URL(location.pathname, location.href);
  url.search = new URLSearchParams(chosen);
  filters.dispatchEvent(new Event("filters:changing", { bubbles: true }));
  history.replaceState(null, "", url);
  filters.dispatchEvent(new Event("filters:changed", { bubbles: true }));
  refresh();
}

filters.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.matches("select") ? 0 : TYPING_PAUSE_MS);
});

filters.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters();
});

filters.addEventListener("click", (event) => {
  if (!event.target.closest("[data-clears]")) return;
  event.preventDefault();
  for (const field of filters.querySelectorAll("input, select")) field.value = "";
  applyFilters();
});
