// Keeps a page current. An element with an id and `data-live` is a live region: when it may have
// changed, it takes on the content of its namesake in a fresh copy of this page (or of the URL in
// the attribute). A listener for `live:refresh` can cancel that, or change `detail.url`.
import { announce } from "./messages.js";
import { morph } from "./morph.js";

const PAUSE_MS = 250;
const RETRY_MS = 2000;
// Under a server that cannot hold a request until there is news.
const POLL_MS = 4000;
const TIMEOUT_MS = 15000;
// Time alone changes the ages on a page, and that raises no revision.
const RECOUNT_MS = 5 * 60 * 1000;
const pulse = document.getElementById("pulse");
const region = () => document.querySelector("[data-live]");
let stale = false;
let latestRefresh = 0;
// The revision of the copy that was last fetched.
let fetchedAt = 0;
// The last copy that the server sent unasked. The next one refers to its parts by number.
let drawing = { id: "", parts: [] };
let waiting = null;

export const isSignIn = (url) => new URL(url).pathname === document.body.dataset.loginUrl;

/** Bring the live region up to date. What cannot be done now is done at the next poll. */
export async function refresh() {
  const turn = ++latestRefresh;
  stale = false;
  if (!region()) return;
  try {
    const url = source();
    const page = url && parse(await (await get(url)).text());
    if (turn !== latestRefresh) return;
    // Asked again, because a drag may have begun or more cards loaded in the meantime.
    if (!url || source() !== url) {
      stale = true;
      return;
    }
    fetchedAt = parseInt(page.getElementById("pulse")?.dataset.revision);
    const count = page.getElementById("inbox-count");
    if (count) showCount(Number(count.textContent));
    show(page);
  } catch {
    stale = true;
  } finally {
    waiting?.abort(); // It waits for the page as it was.
  }
}

function show(page) {
  const [shown, fresh] = [region(), page.getElementById(region().id)];
  if (fresh) morph(shown, fresh);
  htmx.process(shown);
  shown.dispatchEvent(new Event("live:refreshed", { bubbles: true }));
}

function source() {
  const detail = { url: new URL(region().dataset.live, location.href) };
  const event = new CustomEvent("live:refresh", { detail, bubbles: true, cancelable: true });
  return region().dispatchEvent(event) ? detail.url.pathname + detail.url.search : null;
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function get(url, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const response = await fetch(url, {
    headers: { "X-Live": "1", "X-Drawn-For": document.body.dataset.user },
    cache: "no-store",
    signal,
  });
  const signedOut = response.status === 401 || isSignIn(response.url);
  if (signedOut) location.reload();
  if (signedOut || !response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

/** What the server needs to know of this tab. */
function position() {
  const { revision, event } = pulse.dataset;
  // The session on show, whose activities the poller should keep fresh.
  const viewing = document.querySelector("[data-viewing]")?.dataset.viewing;
  return { revision, event, ...(viewing && { viewing }) };
}

async function poll() {
  const response = await get(`${pulse.dataset.url}?${new URLSearchParams(position())}`);
  if (response.status !== 204) apply(await response.json());
}

/** Ask in a way that the server answers only once there is news, or after some seconds. */
async function wait(page, calledOff) {
  const count = Number(document.getElementById("inbox-count").textContent);
  const query = new URLSearchParams({ ...position(), count, page, drawing: drawing.id });
  const signal = AbortSignal.any([calledOff, AbortSignal.timeout(TIMEOUT_MS)]);
  const response = await get(`${pulse.dataset.waitUrl}?${query}`, signal);
  if (response.status === 204) return;
  const news = await response.json();
  apply(news);
  if (news.drawing) take(news, page);
}

function take({ revision, drawing: { id, parts } }, page) {
  drawing = { id, parts: parts.map((part) => (typeof part === "number" ? drawing.parts[part] : part)) };
  // Otherwise it would undo what has been done here since, and a fresh copy is fetched instead.
  if (source() === page && !(parseInt(revision) < fetchedAt)) {
    show(parse(drawing.parts.join("")));
    stale = false;
  }
}

function apply({ revision, event, banners, needing_a_person: count, announcements, ...news }) {
  Object.assign(pulse.dataset, { revision, event });
  const fresh = parse(`<div id="banners">${banners}</div>`).getElementById("banners");
  morph(document.getElementById("banners"), fresh);
  showCount(count);
  for (const { text, urgent } of announcements) announce(text, urgent ? "assertive" : "polite");
  stale ||= news.stale;
}

function showCount(count) {
  document.getElementById("inbox-count").textContent = count || "";
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
}

let timer;
let asking = false;

async function keepUp() {
  if (document.hidden) waiting?.abort();
  if (asking || document.hidden) return;
  clearTimeout(timer);
  asking = true;
  const offline = document.getElementById("offline");
  const page = region() ? source() : "";
  // A page that is behind, cut off or in the middle of a drag has nothing to wait for.
  const waits = pulse.dataset.waitUrl && page !== null && !stale && offline.hidden;
  waiting = waits ? new AbortController() : null;
  const reached = await (waits ? wait(page, waiting.signal) : poll()).then(() => true, () => false);
  if (!waiting?.signal.aborted) offline.hidden = reached;
  if (reached) document.dispatchEvent(new Event("live:reached"));
  if (reached && stale) await refresh();
  asking = false;
  timer = setTimeout(keepUp, pause(!offline.hidden || stale || page === null));
}

function pause(isHeldUp) {
  if (!pulse.dataset.waitUrl) return POLL_MS;
  return isHeldUp ? RETRY_MS : PAUSE_MS;
}

if (pulse) {
  timer = setTimeout(keepUp, pause(false));
  setInterval(() => (pulse.dataset.revision = ""), RECOUNT_MS);
  document.addEventListener("visibilitychange", keepUp);
  // Leaving the page ends its request, which is no sign of trouble.
  addEventListener("pagehide", () => waiting?.abort());
}
