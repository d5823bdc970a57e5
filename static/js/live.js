// Keeps a page current. An element with an id and `data-live` is a live region: when anything
// changes, this page (or the URL in the attribute) is fetched and the region takes on the content
// of its namesake there. A listener for `live:refresh` can cancel that, or change `detail.url`.
import { announce } from "./messages.js";
import { morph } from "./morph.js";

const POLL_MS = 4000;
const TIMEOUT_MS = 15000;
// Time alone can put a quiet session in the inbox, and that raises no revision.
const RECOUNT_MS = 5 * 60 * 1000;
const pulse = document.getElementById("pulse");
let stale = false;
let latestRefresh = 0;

export const isSignIn = (url) => new URL(url).pathname === document.body.dataset.loginUrl;

/** Bring every live region up to date. What cannot be done now is done at the next poll. */
export async function refresh() {
  const turn = ++latestRefresh;
  const pages = new Map();
  stale = false;
  try {
    for (const region of document.querySelectorAll("[data-live]")) {
      const url = source(region);
      if (url && !pages.has(url)) pages.set(url, parse(await (await get(url)).text()));
      if (turn !== latestRefresh) return;
      // Asked again, because a drag may have begun or more cards loaded in the meantime.
      if (!url || source(region) !== url) {
        stale = true;
        continue;
      }
      const fresh = pages.get(url).getElementById(region.id);
      if (fresh) morph(region, fresh);
      const count = pages.get(url).getElementById("inbox-count");
      if (count) showCount(Number(count.textContent));
      htmx.process(region);
      region.dispatchEvent(new Event("live:refreshed", { bubbles: true }));
    }
  } catch {
    stale = true;
  }
}

function source(region) {
  const detail = { url: new URL(region.dataset.live, location.href) };
  const event = new CustomEvent("live:refresh", { detail, bubbles: true, cancelable: true });
  return region.dispatchEvent(event) ? detail.url.href : null;
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function get(url) {
  const response = await fetch(url, {
    headers: { "X-Live": "1", "X-Drawn-For": document.body.dataset.user },
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const signedOut = response.status === 401 || isSignIn(response.url);
  if (signedOut) location.reload();
  if (signedOut || !response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

async function poll() {
  const { url, revision, event } = pulse.dataset;
  // The session on show, whose activities the poller should keep fresh.
  const viewing = document.querySelector("[data-viewing]")?.dataset.viewing ?? "";
  const response = await get(`${url}?${new URLSearchParams({ revision, event, viewing })}`);
  if (response.status !== 204) {
    apply(await response.json());
    stale = true;
  }
  if (stale) await refresh();
}

function apply({ revision, event, banners, needing_a_person: count, announcements }) {
  Object.assign(pulse.dataset, { revision, event });
  const fresh = parse(`<div id="banners">${banners}</div>`).getElementById("banners");
  morph(document.getElementById("banners"), fresh);
  showCount(count);
  for (const { text, urgent } of announcements) announce(text, urgent ? "assertive" : "polite");
}

function showCount(count) {
  document.getElementById("inbox-count").textContent = count || "";
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
}

let timer;
let polling = false;

async function keepPolling() {
  if (polling || document.hidden) return;
  clearTimeout(timer);
  polling = true;
  const reached = await poll().then(() => true, () => false);
  document.getElementById("offline").hidden = reached;
  if (reached) document.dispatchEvent(new Event("live:reached"));
  polling = false;
  timer = setTimeout(keepPolling, POLL_MS);
}

if (pulse) {
  timer = setTimeout(keepPolling, POLL_MS);
  setInterval(() => (pulse.dataset.revision = ""), RECOUNT_MS);
  document.addEventListener("visibilitychange", keepPolling);
}
