// Keeps each element that has a data-refresh address up to date, until its replacement has none.
setInterval(async () => {
  if (document.hidden) return;
  for (const element of document.querySelectorAll("[data-refresh]")) {
    try {
      const answer = await fetch(element.dataset.refresh, { redirect: "error", signal: AbortSignal.timeout(10000) });
      if (answer.ok && element.isConnected) element.outerHTML = await answer.text();
    } catch {
      // The next round tries again.
    }
  }
}, 2000);
