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
  history.replaceState(null, "", url);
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
