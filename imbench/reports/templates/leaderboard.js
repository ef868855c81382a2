// The address holds the chosen table and each table's order: #table=NAME&sort.NAME=COLUMN.down
const sections = [...document.querySelectorAll("[data-table]")];
const chosenSection = () => sections.find((section) => section.id === address.get("table"));

// `rows` are in the order that the page was written in, which also settles ties.
function sortRows(table, rows, wanted) {
  const [, key, direction] = /^(.*)\.(up|down)$/.exec(wanted) ?? [null, "Rank", "up"];
  const heading = [...table.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading?.setAttribute("aria-sort", direction === "up" ? "ascending" : "descending");
  const sign = direction === "up" ? 1 : -1;
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset);
    if ("name" in a) return sign * a.name.localeCompare(b.name, undefined, {numeric: true});
    // A model with no figure stays last in either order.
    if (!a.value || !b.value) return !a.value - !b.value;
    return sign * (a.value - b.value);
  };
  table.tBodies[0].append(...(heading ? rows.toSorted(compare) : rows));
}

for (const table of document.querySelectorAll(".sortable")) {
  const key = `sort.${table.dataset.name}`;
  const rows = [...table.tBodies[0].rows];
  address.watch(() => sortRows(table, rows, address.get(key)));
  for (const heading of table.querySelectorAll("[data-key]")) {
    heading.firstElementChild.onclick = () => {
      const was = heading.getAttribute("aria-sort");
      const up = was ? was === "descending" : heading.dataset.first === "ascending";
      address.go({[key]: `${heading.dataset.key}.${up ? "up" : "down"}`});
    };
  }
}

address.watch(() => {
  const chosen = chosenSection();
  for (const section of sections) section.hidden = Boolean(chosen) && section !== chosen;
  byId("table").value = chosen?.id ?? "";
});
byId("table").onchange = (event) => address.go({table: event.target.value});

// A figure of the overview leads to its table, and keeps the rest of the address.
for (const link of document.querySelectorAll("[data-leads-to]")) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    address.go({table: link.dataset.leadsTo});
    jumpTo(chosenSection());
  };
}
onArrival(chosenSection);
