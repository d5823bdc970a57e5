// Changes a region to match fresh markup while keeping its nodes, and with them focus, scroll,
// selection, typed text and open disclosures. Nodes are matched by id, else by position.
// What was loaded into a `data-keep` element stays, and so does a `data-draft` one with unsent text.
// That text was written for what was on show then, so its `data-seen` fields keep their values.
import { bookmark } from "./focus.js";

const KEPT = ["open", "data-unanswered"];

export function morph(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement;
  const refocus = focused && bookmark(focused);
  const byId = new Map([...region.querySelectorAll("[id]")].map((node) => [node.id, node]));
  update(region, fresh, byId);
  if (focused && document.activeElement !== focused) refocus();
}

function update(node, fresh, byId) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (!isFilled(node) && !isBeingAnswered(node) && !node.isEqualNode(fresh)) {
    updateAttributes(node, fresh);
    updateChildren(node, fresh, byId);
  }
}

function updateAttributes(node, fresh) {
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (KEPT.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

function updateChildren(parent, fresh, byId) {
  const unnamed = [...parent.childNodes].filter((node) => !node.id);
  const pairs = [...fresh.childNodes].map((child) => {
    const old = child.id ? byId.get(child.id) : take(unnamed, child);
    return [old?.nodeName === child.nodeName ? old : child.cloneNode(), child];
  });

  const kept = new Set(pairs.map(([node]) => node));
  for (const node of [...parent.childNodes].filter((each) => !kept.has(each) && !each.matches?.(".draft-notice"))) {
    if (holdsDraft(node)) node.setAttribute("data-outdated", "");
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [node] of pairs) {
    while (next && !kept.has(next)) next = next.nextSibling;
    // Text is what gets moved when either would do: moving an element disturbs scroll and focus.
    const inPlace = node === next || (next instanceof Text && node === next.nextElementSibling);
    if (inPlace) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  for (const [node, child] of pairs) update(node, child, byId);
}

const isFilled = (node) => node.hasAttribute("data-keep") && node.hasChildNodes();
const isBeingAnswered = (node) =>
  node.name === "form_id" || (node.hasAttribute("data-seen") && holdsDraft(node.form ?? node));
const holdsDraft = (node) => node.matches?.("[data-draft]") && node.querySelector("textarea")?.value;

function take(nodes, like) {
  const index = nodes.findIndex((node) => node.nodeName === like.nodeName);
  return index < 0 ? null : nodes.splice(index, 1)[0];
}
