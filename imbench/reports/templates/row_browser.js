// Searches, filters, sorts and pages the rows of cards.html. Every choice is a key of the address.
//
//   const browser = browseRows({ids, card: (i) => rowCard(...), texts: (i) => searchTexts(table, i), filters, orders});
//
//   filter  {key, label, all, options: [{value, label, test}], usual} is a menu. `all` names its first
//           entry, and the option `usual` applies while nothing else is asked for. If its tests depend
//           on the address, `follows` gives the value that they depend on.
//           {key, testFor: (value) => test} has no menu, and shows as a button that removes it.
//           With a `field`, which is an input element, the reader types the value there instead.
//   order   {value, label, key: (i) => number}. The first is the usual one.
//
// `browser.show({KEY: value})` lists just those rows, and takes the reader there. `#row=ID` shows one row.
const ROWS_A_PAGE = 15;
const withoutSpaces = (text) => text.replace(/\s/g, "");

function filterMenu(filter, everyRow) {
  const menu = withAttributes(element("select"), {id: filter.key, "aria-label": filter.label, autocomplete: "off"});
  let [offered, followed] = [null, null];
  function refresh() {
    if (offered && followed === filter.follows?.()) return;
    followed = filter.follows?.();
    offered = filter.options.map((option) => ({...option, n: everyRow.filter(option.test).length})).filter(({n}) => n);
    menu.replaceChildren(new Option(filter.all, "all"), ...offered.map(({value, label, n}) => new Option(`${label} (${count(n)})`, value)));
    menu.hidden = !offered.length;
  }
  return {...filter, menu, refresh, testFor: (value) => offered.find((option) => option.value === value)?.test};
}

function browseRows({ids, card, texts, filters: wanted = [], orders = []}) {
  const everyRow = ids.map((_, i) => i);
  const searchable = once((i) => [...new Set(texts(i))].filter(Boolean).map(withoutSpaces).join("\n"));
  const search = {key: "search", field: byId("search"), testFor: (value) => ((text) => (i) => searchable(i).includes(text))(withoutSpaces(value))};
  const oneRow = {key: "row", testFor: (id) => (i) => ids[i] === id};
  const filters = [...wanted.map((filter) => (filter.options ? filterMenu(filter, everyRow) : filter)), search, oneRow];
  const cleared = Object.fromEntries([...filters.map(({key}) => key), "page", "section"].map((key) => [key, ""]));
  const change = (changes, how) => address.go({page: "", row: "", section: "", ...changes}, how);
  let [drawn, page] = [null, 1];

  // A value that this page does not have is passed over, by the menu and the list alike.
  function chosenFilters() {
    const valid = (filter, value) => ({filter, value, test: value && filter.testFor(value)});
    const asked = filters.map((filter) => valid(filter, address.get(filter.key)));
    const anyAsked = asked.some(({value}) => value);
    return (anyAsked ? asked : filters.map((filter) => valid(filter, filter.usual))).filter(({test}) => test);
  }

  function setControls(chosen, order) {
    for (const {key, menu} of filters) if (menu) menu.value = chosen.find(({filter}) => filter.key === key)?.value ?? "all";
    for (const {key, field} of filters) if (field) field.value = address.get(key) ?? "";
    byId("order").value = order?.value;
    byId("chips").replaceChildren(...chosen.filter(({filter}) => !filter.menu && !filter.field).map(({filter, value}) => {
      const remove = () => { change({[filter.key]: ""}); byId("search").focus({preventScroll: true}); };
      return withAttributes(actionButton("", remove, `${filter === oneRow ? "Row " : ""}${value} ✕`), {title: "Remove this filter"});
    }));
  }

  function nothingFound(chosen) {
    const text = address.get("search");
    const elsewhere = text && chosen.length > 1 && everyRow.filter(search.testFor(text)).length;
    const widen = elsewhere && actionButton("", () => show({search: text}), `Show the ${counted(elsewhere, "row")} that the filters hide`);
    return element("p", "card", address.get("row") ? "This page has no such row. " : "No rows pass these filters. ", widen);
  }

  function draw() {
    for (const filter of filters) filter.refresh?.();
    const chosen = chosenFilters();
    const order = orders.find(({value}) => value === address.get("sort")) ?? orders[0];
    const found = everyRow.filter((i) => chosen.every(({test}) => test(i)))
      .map((i) => [order?.key(i) ?? i, i]).sort((a, b) => a[0] - b[0]).map(([, i]) => i);
    const pages = Math.max(1, Math.ceil(found.length / ROWS_A_PAGE));
    page = Math.min(pages, Math.max(1, parseInt(address.get("page"), 10) || 1));
    const first = (page - 1) * ROWS_A_PAGE;
    const shown = found.slice(first, first + ROWS_A_PAGE);
    setControls(chosen, order);
    if (!shown.length || drawn !== String(shown)) byId("rows").replaceChildren(...(shown.length ? shown.map((i) => card(i)) : [nothingFound(chosen)]));
    drawn = String(shown);
    byId("position").textContent = shown.length ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(found.length)}` : "No rows";
    // A button that is disabled outright would drop the focus.
    byId("previous").ariaDisabled = page === 1;
    byId("next").ariaDisabled = byId("more").hidden = page === pages;
  }

  function show(state) {
    address.go({...cleared, ...state});
    jumpTo(byId("browser"));
  }

  const turner = (step) => ({target}) => target.ariaDisabled !== "true" && address.go({page: page + step > 1 ? page + step : ""});
  [byId("previous").onclick, byId("next").onclick] = [turner(-1), turner(1)];
  byId("more").onclick = () => { byId("next").click(); jumpTo(byId("browser")); };
  // The usual option goes into the address, so that using one control never changes another.
  const usualMenus = () => Object.fromEntries(filters.filter(({usual}) => usual).map(({key, menu}) => [key, menu.value]));
  for (const {key, field} of filters.filter((filter) => filter.field)) {
    field.oninput = () => change({...usualMenus(), [key]: field.value}, {replace: Boolean(address.get(key) && field.value)});
    if (!field.isConnected) byId("order").after(field);
  }
  byId("order").append(...orders.map(({value, label}) => new Option(label, value)));
  byId("order").hidden = orders.length < 2;
  byId("order").onchange = ({target}) => change({sort: target.selectedIndex ? target.value : ""});
  for (const {key, menu, usual} of filters.filter((filter) => filter.menu)) {
    menu.onchange = () => change({...usualMenus(), [key]: menu.value === "all" && !usual ? "" : menu.value});
    byId("order").before(menu);
  }
  byId("costs-key").parentElement.hidden = tables.some((table) => table.unlabelled);
  byId("costs-key").hidden = !tables.some((table) => table.differences);
  byId("rows").before(classMeanings());
  address.watch(draw);
  onArrival(() => [...filters.map(({key}) => key), "sort", "page"].some(address.get) && byId("browser"));
  return {show};
}
