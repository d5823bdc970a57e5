// A refresh asks for the log from the first entry on show, so that none slides away while being read.
document.addEventListener("live:refresh", ({ target, detail }) => {
  const since = target.querySelector("[data-since-entry]")?.dataset.sinceEntry;
  if (since) detail.url.searchParams.set("since", since);
});
