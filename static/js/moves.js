// The one request behind a drop and the Move menu.

export const cardsIn = (column) => [...column.querySelectorAll(".card")];

/** Put an item at the top of a column, or below the card `after`. */
export function move(item, status, after) {
  return htmx.ajax("POST", `/items/${item.dataset.item}/move/`, {
    source: document.getElementById("move-menu"),
    swap: "none",
    values: { status, after_id: after?.dataset.item ?? "" },
  });
}
