// Lists the pages of a `--pages` run, and shows one page's Markdown with its formulas marked.
// Its keys in the address start with "doc", since `page` is the position in the list of rows.
const PAGES_AT_ONCE = 10;
const pageOrders = new Map([
  ["", (a, b) => b.missed - a.missed || b.surplus - a.surplus],
  ["absent", (a, b) => b.absent - a.absent],
  ["surplus", (a, b) => b.surplus - a.surplus],
  ["dataset", () => 0],
]);
const pageNamed = new Map(pageTable.pages.map((page) => [page.id, page]));
let drawnList, drawnPage;

// A click keeps the other choices in the address. Opened in a new tab, the link is that view alone.
function viewLink(className, state, follow, ...children) {
  return Object.assign(element("a", className, ...children), {
    href: address.link(state),
    onclick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      follow(state);
    },
  });
}

function showPage(state) {
  address.go({docrow: "", ...state, section: "page-view"});
  jumpTo(byId("page-view"));
}

// This goes on a row's card. run_rows.js calls it before the constants of this file are set.
function pageNote(i) {
  const {id} = pageTable.pages[pageTable.ofRow[i]];
  return element("p", "faint", textsOf(run, i).prediction ? "On the page " : "Not found on the page ", viewLink("mono", {doc: id, docrow: run.id[i]}, showPage, id));
}

// A run too large for the report has rows with no card.
const rowLink = (className, id, text) => (idsOnPage.has(id) ? viewLink(className, {row: id}, browser.show, text) : element("span", className, text));

// The places count code points, as Python does. A formula may serve several rows, so marks can overlap.
function markedText({markdown, rows, surplus}) {
  const characters = [...markdown];
  const marks = [
    ...rows.flatMap(({id, missed, spans}) => spans.map(([start, end]) => ({start, end, id, kind: missed ? "missed" : "matched"}))),
    ...surplus.map(([start, end]) => ({start, end, kind: "surplus"})),
  ];
  const cuts = [...new Set([0, characters.length, ...marks.flatMap(({start, end}) => [start, end])])]
    .filter((cut) => cut <= characters.length).sort((a, b) => a - b);
  return cuts.slice(1).map((end, n) => {
    const text = characters.slice(cuts[n], end).join("");
    const here = marks.filter((mark) => mark.start <= cuts[n] && end <= mark.end);
    const mark = here.find(({kind}) => kind === "missed") ?? here[0];
    if (!mark) return text;
    const node = mark.id ? rowLink(`page-mark ${mark.kind}`, mark.id, text) : element("span", "page-mark surplus", text);
    return Object.assign(node, {title: here.map(({id, kind}) => (id ? `${id}: ${kind}` : kind)).join("\n"), rowIds: here.map(({id}) => id)});
  });
}

function notFoundList(page, rows) {
  const shortName = (id) => (id.startsWith(`${page.id}[`) ? `row ${id.slice(page.id.length)}` : id);
  const items = rows.filter(({missed, spans}) => missed && !spans.length).map(({id, reference}) =>
    Object.assign(element("li", "", rowLink("mono", id, shortName(id)), " ", element("code", "", reference)), {rowIds: [id]}));
  return items.length ? [element("h3", "", `Not found: ${count(items.length)}`), withAttributes(element("ul", "", ...items), {id: "not-found"})] : [];
}

async function pageContent(page) {
  const leftOut = (what) => element("p", "", ...(page.firstRow ? leftOutNote(what, page.firstRow) : [faint(`${what} was left out to keep the report small. It is in pages.parquet.`)]));
  if (page.text === LEFT_OUT) return [leftOut("The text")];
  const content = await unpacked(pooled("page-texts")[page.text]).json();
  const key = (kind, words) => element("span", `page-mark ${kind}`, words);
  const text = element("pre", "mono page-text", ...markedText(content), !content.markdown && faint("There is no output for this page."));
  const image = page.image >= 0 && element("div", "", pooledImage(page.image, `The image of ${page.id}`, "page-images"));
  for (const side of [text, image].filter(Boolean)) side.tabIndex = 0;
  return [
    element("p", "faint", "A formula has ", key("matched", "matched"), " or ", key("missed", "missed"), " its row, or is ", key("surplus", "surplus"),
      ": a display that no row took. A match or a miss links to its row."),
    element("div", "page-sides", image, text),
    content.cut && element("p", "faint", "The report has only the start of this text, and pages.parquet has all."),
    page.image === LEFT_OUT && leftOut("The image"),
    page.imageNotKept && element("p", "faint", "To stay small, the run kept only the images of the pages with the most misses. This one's is in the dataset."),
    ...notFoundList(page, content.rows),
  ].filter(Boolean);
}

const statusTag = (page) => page.status !== "ok" && tag("bad", `status: ${page.status}`);

function pageHeading(page) {
  const howMany = (n, className, words) => n > 0 && tag(className, `${count(n)} ${words}`);
  return [
    element("div", "copyable", element("strong", "mono", page.id), copyButton(address.link({doc: page.id}), "link to the page", "Copy link")),
    element("div", "bar", statusTag(page), howMany(page.rows - page.missed, "good", "matched"), howMany(page.missed, "bad", "missed"), howMany(page.surplus, "", "surplus"),
      page.rows ? viewLink("", {rowsof: page.id}, browser.show, `List its ${counted(page.rows, "row")}`) : faint("The truth has no formula on this page")),
    page.error && element("p", "", element("code", "fault", page.error)),
  ].filter(Boolean);
}

async function drawPage(page, soughtRow) {
  const [view, wanted] = [byId("page-view"), JSON.stringify([page?.id, soughtRow])];
  if (drawnPage === wanted) return;
  drawnPage = wanted;
  view.ariaBusy = true;
  const content = page ? [...pageHeading(page), ...await pageContent(page)] : [element("p", "", "The run has no such page.")];
  if (drawnPage !== wanted) return;
  view.replaceChildren(...content);
  view.ariaBusy = null;
  const sought = [...view.querySelectorAll(".page-mark, li")].filter((node) => node.rowIds?.includes(soughtRow));
  for (const node of sought) node.classList.add("sought");
  if (sought.length) sought[0].offsetParent.scrollTop = sought[0].offsetTop - 60;
  if (address.get("section") === "page-view") sought[0]?.scrollIntoView({block: "nearest"});
}

function pageLine(page) {
  const cell = (n, className = "") => element("td", `number ${className}`, n ? count(n) : faint("0"));
  const name = element("th", "", viewLink("mono", {doc: page.id}, showPage, page.id), " ", statusTag(page));
  return element("tr", "", withAttributes(name, {scope: "row"}), cell(page.rows, "wide"), cell(page.missed), cell(page.absent, "wide"), cell(page.surplus));
}

address.watch(() => {
  const search = byId("page-search").value = address.get("docsearch") ?? "";
  const order = byId("page-order").value = pageOrders.has(address.get("docsort")) ? address.get("docsort") : "";
  const found = pageTable.pages.filter(({id}) => id.includes(search)).sort(pageOrders.get(order));
  const last = Math.max(1, Math.ceil(found.length / PAGES_AT_ONCE));
  const at = Math.min(last, Math.max(1, parseInt(address.get("docpage"), 10) || 1));
  const first = (at - 1) * PAGES_AT_ONCE;
  const shown = found.slice(first, first + PAGES_AT_ONCE);
  const chosen = address.get("doc") ? pageNamed.get(address.get("doc")) : shown[0];
  const [body] = byId("page-list").tBodies;
  const list = JSON.stringify(shown.map(({id}) => id));
  if (drawnList !== list) body.replaceChildren(...shown.map(pageLine));
  drawnList = list;
  shown.forEach((page, n) => { body.rows[n].ariaCurrent = page === chosen || null; });
  byId("pages-position").textContent = shown.length ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(found.length)}` : "No pages";
  for (const [button, to] of [[byId("pages-previous"), at - 1], [byId("pages-next"), at + 1]]) {
    const isPastEnd = button.ariaDisabled = to < 1 || to > last;
    button.onclick = () => isPastEnd || changeList({docpage: to > 1 ? to : ""});
  }
  drawPage(chosen, address.get("docrow"));
});

const changeList = (changes, how) => address.go({doc: "", docrow: "", docpage: "", section: "", ...changes}, how);
byId("page-search").oninput = ({target}) => changeList({docsearch: target.value}, {replace: Boolean(address.get("docsearch") && target.value)});
byId("page-order").onchange = ({target}) => changeList({docsort: target.value});
onArrival(() => address.get("doc") && !address.get("row") && byId("page-view"));
