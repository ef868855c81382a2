// A comparison's links to this report carry the way back. Only a relative path is linked to.
// It stays while the reader goes on to other rows.
address.watch(() => {
  const path = address.get("comparison");
  if (path?.startsWith("./")) Object.assign(byId("comparison"), {href: path, hidden: false});
});

// An id that a finding lists leads to its row.
const idsOnPage = new Set(run.id);
for (const link of document.querySelectorAll("a.row-id")) {
  if (idsOnPage.has(link.textContent)) link.href = address.link({row: link.textContent});
}

// A threshold leads to the wrong rows that it accepts.
for (const cell of document.querySelectorAll("#thresholds td[data-label$=threshold]")) {
  const least = cell.textContent;
  if (Number.isFinite(Number(least))) cell.replaceChildren(actionButton("link", () => showMisses({confidence: least, sort: "surest", metric: run.judge}), least));
}

for (const text of document.querySelectorAll("[data-copy]")) text.after(copyButton(text.textContent, text.dataset.copy));
