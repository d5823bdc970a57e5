// Keeps <time data-since> current. The wording matches `span` in backlog/templatetags/ui.py.
const TICK_MS = 20000;

function span(minutes) {
  if (minutes < 60) return `${minutes || "<1"} min`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

function tick() {
  for (const time of document.querySelectorAll("time[data-since]")) {
    const style = time.dataset.since;
    const gap = (Date.now() - Date.parse(time.dateTime)) * (style === "ahead" ? -1 : 1);
    const minutes = Math.max(0, Math.floor(gap / 60000));
    const ago = minutes ? `${span(minutes)} ago` : "just now";
    const text = { ago, ahead: `in ${span(minutes)}` }[style] ?? span(minutes);
    if (time.textContent !== text) time.textContent = text;
  }
}

setInterval(() => document.hidden || tick(), TICK_MS);
document.addEventListener("visibilitychange", tick);

// The exact time, in the reader's own zone.
document.addEventListener("pointerover", ({ target }) => {
  if (target.matches("time[datetime]")) target.title = new Date(target.dateTime).toLocaleString();
});
