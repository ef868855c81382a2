// One row, as one run or several read it.
//
//   rowCard([{table: tables[0], i}])
//   rowCard([{table, i, label: "Baseline", href}, {table, i, label: "Candidate", href}], ...notes)
//
// `i` is the row's place in that table, and `href` leads to the row in that run's report. `notes` are
// elements to show under the id. The card is aria-busy until its pictures are drawn.
const MOST_DIFFED_TOKENS = 3000;
const OLD_LISTS_END_AT = 20;

const faint = (text) => element("span", "faint", text);
const tag = (className, text) => element("span", `tag ${className}`, text);
const labelled = (reading, what) => (reading.label ? `${reading.label}, ${what.toLowerCase()}` : what);
const entry = (label, ...content) => [element("dt", "", label), element("dd", "", ...content)];

function copyButton(text, what, caption = "Copy") {
  const button = actionButton("copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser forbids copying";
    }
    setTimeout(() => { button.textContent = caption; }, 2000);
  }, caption);
  return withAttributes(button, {"aria-label": `Copy ${what}`, "aria-live": "polite"});
}

// Explains the classes of error that this page's rows have.
function classMeanings() {
  const found = new Set(tables.flatMap((table) => Object.values(table.errorClass)));
  const entries = Object.entries(tables[0]?.classMeanings ?? {}).filter(([kind]) => found.has(kind)).flatMap((meaning) => entry(...meaning));
  return entries.length ? element("details", "meanings", element("summary", "faint", "What the error classes mean"), element("dl", "", ...entries)) : "";
}

// Gives three digits, or as many more as tell this confidence from those of the other rows.
function shortConfidence({confidence}, i) {
  const value = confidence[i];
  const gap = confidence.reduce((least, other) => (other === null || other === value ? least : Math.min(least, Math.abs(other - value))), Infinity);
  let digits = 3;
  while (digits < 17 && Math.abs(value.toPrecision(digits) - value) >= gap / 2) digits++;
  return Number(value.toPrecision(digits));
}

function verdictTags({table, i}) {
  const kind = table.errorClass[i];
  return [
    table.status[i] !== "ok" && tag("bad", `status: ${table.status[i]}`),
    kind && withAttributes(tag("strong", kind), {title: table.classMeanings[kind] ?? ""}),
    ...Object.entries(table.verdicts).map(([name, holds]) => tag(holds[i] ? "good" : "bad", `${holds[i] ? "✓" : "✗"} ${name}`)),
    ...Object.entries(table.scores).map(([name, column]) => tag("", `${name} ${column[i]?.toFixed(1)}%`)),
    Number.isFinite(table.confidence?.[i]) && tag("", `confidence ${shortConfidence(table, i)}`),
    table.seconds[i] !== null && tag("", `${count(Math.round(1000 * table.seconds[i]))} ms`),
  ];
}

// The costliest come first. A run from before there were costs lists its first few, in reading order.
function differenceList({table, i}) {
  const differences = table.differences?.[i];
  const isSameTree = table.verdicts.tree_match?.[i] || table.scores.tree_score?.[i] === 100;
  if (!textsOf(table, i).answer) return null;
  if (!differences) return isSameTree && faint("No difference in the symbols or their arrangement");
  const hasCosts = differences[0].length > 2;
  const rank = ([, , kind, cost = 0]) => (kind === "more" ? 1 : -cost);
  const items = differences.toSorted((a, b) => rank(a) - rank(b)).map((difference) => {
    const [expected, got, kind, cost] = difference;
    const side = (tagName, text) => (text ? element(tagName, "", text) : faint("nothing"));
    const words = ["more", "syntax"].includes(kind) ? [got] : [side("del", expected), " → ", side("ins", got)];
    const why = hasCosts && `(${["more", "syntax", "stretch"].includes(kind) ? "" : `${kind}, `}cost ${cost.toFixed(2)})`;
    return element("li", "", element("code", "", ...words), why && " ", why && element("small", "faint", why));
  });
  const mayBeCut = !hasCosts && differences.length === OLD_LISTS_END_AT;
  return element("ul", "differences", ...items, mayBeCut && element("li", "faint", "There may be more: score the run again"));
}

function leftOutNote(what, id) {
  const command = `imbench report . --row='${id.replaceAll("'", "'\\''")}'`;
  return [faint(`${what} was left out to keep the report small. In the run's folder, this adds it: `),
    element("code", "", command), " ", copyButton(command, "the command")];
}

function inputOf({table, i}) {
  const [number, id] = [table.input[i], table.id[i]];
  if (number >= 0) return [pooledImage(number, `The input of ${id}`)];
  return number === LEFT_OUT ? leftOutNote("It", id) : null;
}

// Runs that saw the same image share one entry. Otherwise each has its own.
function inputEntries(readings) {
  const pictured = readings.filter(({table, i}) => table.input[i] >= 0);
  const differ = (some, valueOf) => new Set(some.map(valueOf)).size > 1;
  if (differ(readings, ({table}) => table.perturbation) || differ(pictured, ({table, i}) => table.input[i])) {
    return readings.flatMap((reading) =>
      entry(`${labelled(reading, "Input")} (${reading.table.perturbation || "clean"})`, ...(inputOf(reading) ?? [faint("The run has no image")])));
  }
  const shared = inputOf(pictured[0] ?? readings[0]);
  return shared ? entry("Input", ...shared) : [];
}

async function renderEntries(readings, {withOverlay = true} = {}) {
  const {table, i} = readings.find((reading) => reading.table.renders.reference[reading.i] >= 0) ?? readings[0];
  const draw = (number) => (number >= 0 ? drawRender(number) : null);
  const isSame = (reading) => reading.table.renders.prediction[reading.i] === reading.table.renders.reference[reading.i];
  const [reference, ...predictions] = await Promise.all([
    draw(table.renders.reference[i]),
    ...readings.map((reading) => draw(isSame(reading) ? -1 : reading.table.renders.prediction[reading.i])),
  ]);
  if (!reference && !predictions.some(Boolean)) return [];
  const widest = Math.max(...[reference, ...predictions].map((render) => render?.width ?? 0));
  if (table.unlabelled) {
    return readings.flatMap(({label = "Answer"}, n) =>
      entry(label, predictions[n] ? framed(predictions[n].canvas, `${label}, rendered`, widest) : faint("No picture")));
  }
  const marks = readings.map((reading, n) => markedGlyphs(reference, predictions[n], reading.table.differences?.[reading.i] ?? []));
  const picture = (render, label, glyphs, className) =>
    (render ? framed(render.canvas, `${label}, rendered`, widest, ...[...new Set(glyphs)].map((glyph) => markOn(render, glyph, className))) : faint("No picture"));
  return [
    ...entry("Reference", picture(reference, "Reference", marks.flatMap(([glyphs]) => glyphs), "expected")),
    ...readings.flatMap((reading, n) => {
      const label = reading.label ?? "Prediction";
      const copies = isSame(reading) && reading.table.renders.reference[reading.i] >= 0;
      return entry(label, copies ? faint("The same picture as the reference") : picture(predictions[n], label, marks[n][1], "got"));
    }),
    ...readings.flatMap((reading, n) => (withOverlay && reference && predictions[n]
      ? entry(labelled(reading, "Overlay"), framed(overlay(reference, predictions[n]), "The two renders, one over the other", widest)) : [])),
  ];
}

function tokenDiff({table, i}) {
  const {referenceTokens, predictionTokens} = textsOf(table, i);
  const sides = [referenceTokens, predictionTokens].map(tokensOf);
  if (referenceTokens === predictionTokens) return faint("The same as the reference's");
  const stretches = tokenStretches(...sides.map((tokens) => tokens.slice(0, MOST_DIFFED_TOKENS)));
  const cut = sides.some((tokens) => tokens.length > MOST_DIFFED_TOKENS) && "…";
  return element("code", "token-diff", ...stretches.flatMap((stretch) => [element(stretch.tag, "", stretch.tokens.join(" ")), " "]), cut);
}

// `instead` stands for a text that the card has just shown.
function textEntry(label, text, table, instead) {
  if (!text) return entry(label, faint("None"));
  const cut = text.length >= table.cutAt && faint(` The page has its first ${count(table.cutAt)} characters, and samples.parquet has all.`);
  return entry(label, element("div", "copyable", element("div", "", instead ? faint(instead) : element("code", "", text), cut), copyButton(text, label.toLowerCase())));
}

function textEntries(readings) {
  const [{table, i}] = readings;
  const {reference, printed} = textsOf(table, i);
  return [
    ...(table.unlabelled ? [] : textEntry("Reference", reference, table)),
    ...(printed ? textEntry("Reference to render", printed, table) : []),
    ...readings.flatMap((reading) => {
      const {prediction, answer} = textsOf(reading.table, reading.i);
      return [
        ...textEntry(labelled(reading, "Raw prediction"), prediction, reading.table),
        ...textEntry(labelled(reading, "Answer"), answer, reading.table, answer === prediction && "The same as the raw prediction"),
      ];
    }),
  ];
}

function attentionEntries(reading) {
  const {table, i} = reading;
  return i in table.attention ? entry(labelled(reading, "Attention"), attentionViewer(table.input[i], table.attention[i], textsOf(table, i).prediction)) : [];
}

function correctionEntries({table, i}) {
  const {text, missed} = table.corrections[i] ?? {};
  if (!text) return [];
  return entry("Corrected label", element("div", "copyable", element("div", "", element("code", "", text), " ",
    tag(missed ? "bad" : "good", `${missed ? "✗" : "✓"} ${table.judge} with this label`), " ",
    faint("The rest of the card uses the dataset's own label.")), copyButton(text, "corrected label")));
}

function leadOf(reading) {
  const named = (what) => (reading.href ? withAttributes(element("a", "", reading.label), {href: reading.href}) : labelled(reading, what));
  const differences = differenceList(reading);
  const verdicts = entry(differences ? "Verdicts" : named("Verdicts"), element("div", "bar", ...verdictTags(reading)));
  for (const node of verdicts) node.className = "verdicts";
  return element("dl", "lead",
    ...(differences ? entry(named("Differences"), differences) : []),
    ...verdicts,
    ...correctionEntries(reading),
    ...errorsOf(reading.table, reading.i).flatMap(([label, text]) => entry(label, element("code", "fault", text))));
}

function rowCard(readings, ...notes) {
  const id = readings[0].table.id[readings[0].i];
  const link = address.link({row: id});
  const title = element("div", "copyable", element("strong", "mono", withAttributes(element("a", "", id), {href: link})), copyButton(link, "link", "Copy link"));
  const pictures = element("dl", readings[0].table.unlabelled ? "pictures beside" : "pictures", ...inputEntries(readings));
  const tokens = element("dl", "tokens", ...readings.flatMap((reading) =>
    [...(reading.table.unlabelled ? [] : entry(labelled(reading, "Tokens"), tokenDiff(reading))), ...attentionEntries(reading)]));
  const card = element("article", "card row-card", title, ...notes, ...readings.map(leadOf), pictures, tokens, element("dl", "texts", ...textEntries(readings)));
  card.setAttribute("aria-busy", true);
  renderEntries(readings).then((entries) => {
    pictures.append(...entries);
    card.removeAttribute("aria-busy");
  });
  return card;
}
