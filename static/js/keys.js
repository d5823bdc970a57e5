// A character presses the control whose `data-key` it is: in the focused `data-key-scope` if
// there is one, else on the page.
const SETTING = "letter-keys";
const enabled = () => localStorage.getItem(SETTING) !== "off";

/** Whether a key press is for the page as a whole, rather than a field, menu or dialog. */
export function isForPage(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return false;
  if (document.querySelector("dialog[open], :popover-open")) return false;
  return !event.target.closest("input:not([type=checkbox]), select, textarea");
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const submit = event.target.closest("textarea")?.form?.querySelector("[type=submit]");
    submit?.click();
  }
  if (event.key.length !== 1 || !enabled() || !isForPage(event)) return;

  const selector = `[data-key="${CSS.escape(event.key)}"]`;
  const control =
    event.target.closest("[data-key-scope]")?.querySelector(selector) ??
    document.querySelector(`${selector}:not([data-key-scope] *)`);
  if (!control || control.closest("[hidden]")) return;
  event.preventDefault();
  if (control.matches("input:not([type=checkbox])")) control.focus();
  else control.click();
});

const checkbox = document.getElementById(SETTING);
if (checkbox) {
  checkbox.checked = enabled();
  checkbox.addEventListener("change", () => {
    localStorage.setItem(SETTING, checkbox.checked ? "on" : "off");
  });
}
