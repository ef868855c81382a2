// The suspect rows. Each is a row card with a panel in which to decide, and one of them has the keys.
const panels = new WeakMap();
const shownCards = () => [...byId("rows").children].filter((card) => panels.has(card));
const currentCard = () => byId("rows").querySelector(".current-row");
const LEAST_SHARE_IN_VIEW = 2 / 3;
const OUTDATED = "Not saved, because the row has another label in this data";
const SAVED = review.unlabelled ? "label" : "correction";
// Each decision made on this page, with what it replaced.
const undoable = [];

const tell = (...sentences) => byId("notice").replaceChildren(...sentences.map((text) => element("div", "", text)));

function listEarlier(id, caption, entries) {
  byId(id).hidden = !entries.length;
  byId(id).replaceChildren(element("summary", "", `${caption}: ${counted(entries.length, `earlier ${SAVED}`)}`), element("dl", "", ...entries.flat()));
}

function showTally() {
  const [decided, corrected] = [isDecided, isCorrected].map((test) => review.rows.filter(test).length);
  const others = decisions.unlisted().filter(isCorrected);
  byId("progress").textContent = `${count(decided)} of ${count(review.rows.length)} ${
    review.unlabelled ? "labelled" : `decided: ${count(decided - corrected)} accepted, ${count(corrected)} corrected`}`;
  const code = (text) => element("code", "", text);
  listEarlier("unlisted", "Saved too, for rows that this page does not list", others.map((row) =>
    entry(row.id, code(decisions.get(row).correction), " ", singleClickButton(() => record(row, {}), "Clear"))));
  listEarlier("outdated", OUTDATED, decisions.outdated().map(({id, reference, decision}) =>
    entry(id, code(reference), " was corrected to ", code(decision.correction), " ", copyButton(decision.correction, "the earlier correction"))));
}

function redraw() {
  for (const card of shownCards()) panels.get(card).draw();
  showTally();
}

function record(row, decision) {
  const {time, ...before} = decisions.get(row);
  if (JSON.stringify(before) !== JSON.stringify(decision)) undoable.push({row, before});
  decisions.set(row, decision);
  tell();
  redraw();
}

function undo() {
  if (!undoable.length) return tell("Nothing was decided since this page was opened. Clear removes an earlier decision.");
  const {row, before} = undoable.pop();
  const {draft, typed} = decisions.get(row);
  // An edit that was typed after the decision is no part of it, and stays.
  decisions.set(row, typed ? {...before, draft, typed} : before);
  tell(`The last decision, on row ${row.id}, is undone.`);
  redraw();
  visitPlace(review.rows.findIndex(({id}) => id === row.id));
}

function save() {
  decisions.load();
  const rows = [...review.rows, ...decisions.unlisted()];
  const problems = [];
  for (const row of rows.filter((one) => decisions.get(one).draft !== undefined)) {
    if (draftFault(row)) problems.push(`The edit of row ${row.id} is not saved: ${draftFault(row)}.`);
    else record(row, decisionFor(row, decisions.get(row).draft));
  }
  const corrected = rows.filter(isCorrected);
  for (const row of corrected) {
    const fault = faultOf(decisions.get(row).correction);
    if (fault) problems.push(`The ${SAVED} of row ${row.id} will not be used until you edit it: ${fault}.`);
  }
  if (decisions.outdated().length) problems.push(`${OUTDATED}: ${decisions.outdated().map(({id}) => id).join(", ")}. See the top of the page.`);
  if (corrected.length) download(corrected);
  tell(corrected.length ? `Saved ${counted(corrected.length, SAVED)}.` : `There is no ${SAVED} to save.`, ...problems);
}

// The second click of a double-click can land on a button that was not there for the first.
const onSingleClick = (action) => (event) => { if (event.detail < 2) action(event); };
const singleClickButton = (action, ...children) => actionButton("", onSingleClick(action), ...children);

// A card that is taller than the window is wholly in view when it fills the window.
function shareInView(card) {
  const {top, bottom, height} = card.getBoundingClientRect();
  const covered = Math.max(0, byId("tally").getBoundingClientRect().bottom);
  return Math.max(0, Math.min(bottom, innerHeight) - Math.max(top, covered)) / Math.min(height, innerHeight - byId("tally").offsetHeight);
}

function markCurrent(card) {
  currentCard()?.classList.remove("current-row");
  card?.classList.add("current-row");
}

function visit(card) {
  markCurrent(card);
  if (!card) return;
  card.style.scrollMarginTop = `${byId("tally").offsetHeight + 8}px`;
  jumpTo(card);
}

function move(step) {
  const cards = shownCards();
  const [neighbour, turner] = [cards[cards.indexOf(currentCard()) + step], byId(step > 0 ? "next" : "previous")];
  if (neighbour || turner.ariaDisabled === "true") return visit(neighbour ?? currentCard());
  turner.click();
  visit(shownCards().at(step > 0 ? 0 : -1));
}

function visitPlace(place) {
  if (place < 0) return;
  const itsCard = () => shownCards().find((card) => panels.get(card).place === place);
  if (!itsCard()) address.go({search: "", row: "", page: Math.floor(place / ROWS_A_PAGE) + 1}, {replace: true});
  visit(itsCard());
}

function visitUndecided(after = panels.get(currentCard())?.place ?? -1) {
  const open = review.rows.flatMap((row, place) => (isDecided(row) ? [] : [place]));
  visitPlace(open.find((one) => one > after) ?? open[0] ?? -1);
}

function evidence(row) {
  const backers = row.for_reference.length ? `The label is matched by ${row.for_reference.join(", ")}.` : "No run matches the label.";
  const sure = row.confidence_percentile !== null && ` Its confidence is above that of ${Math.floor(row.confidence_percentile)}% of the answers.`;
  return element("p", "faint", `The rival is written by ${row.for_rival.join(", ")}. ${backers}`, sure, row.same_formula && " They are two spellings of one formula.");
}

// Each run's reading, with its errors, and with the tokens that the other lacks marked.
function twoReadings(row) {
  const [a, b] = [row.a, row.b].map((text) => (text.match(/(?:\\[a-zA-Z]+|\\.|\S)\s*/gsu) ?? []).slice(0, MOST_DIFFED_TOKENS));
  const steps = align(...[a, b].map((tokens) => tokens.map((token) => token.trim())));
  const marked = (tokens, side) => steps.filter((step) => step[side] !== null)
    .map((step) => (step.includes(null) ? element("ins", "", tokens[step[side]]) : tokens[step[side]]));
  const faults = (side) => errorsOf(tables[side], review.rows.indexOf(row)).map(([label, text]) => element("div", "fault", `${label}: ${text}`));
  return element("dl", "", ...[a, b].flatMap((tokens, side) =>
    entry("AB"[side], tokens.length ? element("code", "token-diff", ...marked(tokens, side)) : faint("No answer"), ...faults(side))));
}

function decisionPanel(row) {
  const state = element("span");
  const field = withAttributes(element("textarea", "mono"), {rows: 2, spellcheck: false, "aria-label": `The right label of ${row.id}`});
  const warning = withAttributes(element("p", "fault"), {role: "alert"});
  const editor = element("div", "", field, element("small", "faint", "Enter keeps this as the label, and Escape drops the edit."));
  const warn = (fault) => { warning.textContent = fault && `This cannot be the label: ${fault}.`; };
  const draw = () => {
    const {accepted, correction, draft} = decisions.get(row);
    state.replaceChildren(correction ? (review.unlabelled ? tag("good", "labelled") : tag("bad", "corrected to")) : accepted ? tag("good", "label accepted") : tag("", "undecided"),
      ...(correction ? [" ", element("code", "", correction)] : []));
    editor.hidden = draft === undefined;
    if (field.value !== (draft ?? "")) field.value = draft ?? "";
    warn(correction ? faultOf(correction) : "");
  };
  const store = (changes) => { decisions.set(row, {...decisions.get(row), ...changes}); draw(); };
  const edit = (text = decisions.get(row).correction ?? row.rival ?? (row.b || row.a)) => {
    if (decisions.get(row).draft === undefined) store({draft: text, typed: false});
    field.focus();
  };
  // After a click the page stays still, so that no other row comes under the pointer.
  const decide = (decision, event) => {
    record(row, decision);
    if (!event.detail) move(1);
  };
  const correct = (text, event) => {
    const decision = decisionFor(row, text);
    if (decision.accepted || !faultOf(text)) return decide(decision, event);
    edit(text);
    warn(faultOf(text));
  };
  field.oninput = () => store({draft: field.value, typed: true});
  field.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") return correct(field.value, event);
    const {draft, typed, time, ...settled} = decisions.get(row);
    if (typed === false) store({draft: undefined});
    else record(row, settled);
    move(0);
  };
  const actions = {
    ...(review.unlabelled ? {
      a: ["Take A", (event) => correct(row.a, event)],
      b: ["Take B", (event) => correct(row.b, event)],
    } : {
      a: ["Accept the label", (event) => decide({accepted: true}, event)],
      r: ["Take the rival", (event) => correct(row.rival, event)],
    }),
    e: ["Edit", () => edit()],
    c: ["Clear", () => record(row, {})],
  };
  const buttons = Object.entries(actions).map(([key, [caption, action]]) =>
    withAttributes(singleClickButton(action, element("kbd", "", key.toUpperCase()), ` ${caption}`), {"aria-keyshortcuts": key}));
  draw();
  const readings = review.unlabelled ? [twoReadings(row)]
    : [element("dl", "", ...textEntry("Label", row.reference, {}), ...textEntry("Rival", row.rival, {})), evidence(row)];
  const node = element("div", "decision", ...readings, element("div", "bar", ...buttons, state), editor, warning);
  return {node, actions, draw};
}

function readingsOf(place) {
  const {table, i} = review.rows[place];
  return review.unlabelled ? tables.map((one, n) => ({table: one, i: place, label: "AB"[n]})) : [{table: tables[table], i, label: "Rival"}];
}

function suspectCard(place) {
  const row = review.rows[place];
  const panel = decisionPanel(row);
  const card = rowCard(readingsOf(place), panel.node);
  card.classList.toggle("to-label", review.unlabelled);
  panels.set(card, {...panel, place});
  for (const type of ["focusin", "click"]) card.addEventListener(type, () => markCurrent(card), {capture: true});
  return card;
}

browseRows({
  ids: review.rows.map((row) => row.id),
  card: suspectCard,
  texts: (place) => readingsOf(place).flatMap(({table, i}) => searchTexts(table, i)),
});
address.watch(() => {
  const cards = shownCards();
  markCurrent(currentCard() ?? cards.find((card) => !isDecided(review.rows[panels.get(card).place])) ?? cards[0]);
});
showTally();
// After a reload the reader must see the row that has the keys, and not the place last scrolled to.
history.scrollRestoration = "manual";
byId("save").onclick = onSingleClick(save);
byId("undo").onclick = onSingleClick(undo);
addEventListener("storage", () => { decisions.load(); redraw(); });
addEventListener("load", () => review.rows.some(isDecided) && (location.hash ? visit(currentCard()) : visitUndecided(-1)));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const key = event.key.toLowerCase();
  const step = {j: () => move(1), k: () => move(-1), n: () => visitUndecided()}[key];
  const onPage = {s: save, u: undo}[key];
  const onRow = panels.get(currentCard())?.actions[key]?.[1];
  if (!step && !onPage && !onRow) return;
  event.preventDefault();
  if (step) return step();
  // A key that is held down decides once.
  if (event.repeat) return;
  if (onPage || shareInView(currentCard()) >= LEAST_SHARE_IN_VIEW) return (onPage ?? onRow)(event);
  // The reader has scrolled away from the outlined row. The row in view gets the next key.
  tell("Nothing was decided, because the outlined row was out of view. The next key decides this row.");
  visit(shownCards().reduce((best, card) => (shareInView(card) > shareInView(best) ? card : best), currentCard()));
});
