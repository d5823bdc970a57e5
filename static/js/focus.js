const FOCUSABLE = "a[href], button:enabled, input:enabled:not([type=hidden]), select, textarea";

/** Give a function that focuses `element` again, or the nearest thing to it that is left. */
export function bookmark(element = document.activeElement) {
  const ids = [];
  for (let node = element; node; node = node.parentElement) if (node.id) ids.push(node.id);

  return () => {
    const survivors = [element, ...ids.map((id) => document.getElementById(id))];
    for (const survivor of survivors.filter((node) => node?.isConnected)) {
      for (const candidate of [survivor, ...survivor.querySelectorAll(FOCUSABLE)]) {
        candidate.focus({ preventScroll: true });
        if (document.activeElement === candidate) return;
      }
    }
  };
}
