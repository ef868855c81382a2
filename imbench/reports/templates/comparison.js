const PAGE = 20;
const byId = (id) => document.getElementById(id);
const kinds = [...document.querySelectorAll("#kinds button")];
const rows = [...document.querySelectorAll("article")].map((element) => ({
  element,
  kind: element.parentElement.id,
  text: element.textContent.toLowerCase().replace(/\s/g, ""),
}));
let kind = rows[0]?.kind;
let page = 0;

function draw() {
  const wanted = byId("search").value.toLowerCase().replace(/\s/g, "");
  const found = rows.filter((row) => row.kind === kind && row.text.includes(wanted));
  const shown = new Set(found.slice(page * PAGE, (page + 1) * PAGE));
  for (const row of rows) row.element.hidden = !shown.has(row);
  for (const button of kinds) {
    button.setAttribute("aria-pressed", button.value === kind);
    byId(button.value).hidden = button.value !== kind;
  }
  const last = page * PAGE + shown.size;
  byId("position").textContent = last ? `${page * PAGE + 1} to ${last} of ${found.length}` : "No rows";
  byId("previous").disabled = page === 0;
  byId("next").disabled = last >= found.length;
}

function turn(to) {
  page = to;
  draw();
}

if (rows.length) {
  for (const button of kinds) {
    button.addEventListener("click", () => {
      kind = button.value;
      turn(0);
    });
  }
  byId("search").addEventListener("input", () => turn(0));
  byId("previous").addEventListener("click", () => turn(page - 1));
  byId("next").addEventListener("click", () => turn(page + 1));
  byId("controls").hidden = false;
  draw();
}
