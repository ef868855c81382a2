// The top of a run's report: why its formulas are wrong, and the first of them with their pictures.
const FIRST_MISSES = 3;
const MOST_CONFUSIONS = 6;
const misses = everyRow.filter((i) => !matched[i]);
const showMisses = (state) => browser.show({metric: "", outcome: "missed", ...state});
const reasonCard = (title, content) => element("figure", "card", element("figcaption", "", title), content);

function classesCard() {
  const lines = tally(misses.map((i) => run.errorClass[i])).map(([kind, n]) => element("tr", "",
    element("td", "number", element("strong", "", count(n))),
    element("td", "", actionButton("link", () => showMisses({class: kind}), kind), " ", faint(run.classMeanings[kind]))));
  return reasonCard(run.unlabelled ? "Kinds of fault" : "Kinds of error", element("table", "", element("tbody", "", ...lines)));
}

function confusionsCard() {
  const bars = tally(misses.flatMap((i) => confusionsIn(i))).slice(0, MOST_CONFUSIONS)
    .map(([label, value]) => ({label, value, note: counted(value, "row"), choose: () => showMisses({confusion: label})}));
  if (!bars.length) return "";
  const area = element("div", "plot");
  plotBars(area, {bars, axis: {title: "rows", whole: true}});
  return reasonCard("Most confused symbols, reference → prediction", area);
}

// A short form of the row's card. It adds the texts where the pictures cannot show the error.
function missCard(i) {
  const reading = {table: run, i};
  const link = withAttributes(element("a", "mono", run.id[i]), {href: address.link({row: run.id[i]})});
  const {reference, prediction, answer} = textsOf(run, i);
  const parts = element("dl", "pictures", ...inputEntries([reading]));
  const card = element("article", "card row-card", element("div", "bar", link, tag("strong", run.errorClass[i]), answer && differenceList(reading)), parts);
  card.ariaBusy = true;
  renderEntries([reading], {withOverlay: false}).then((entries) => {
    const lacksPicture = run.renders.prediction[i] < 0 || (!run.unlabelled && run.renders.reference[i] < 0);
    const text = (label, value) => entry(label, value ? element("code", "", value.slice(0, 300), value.length > 300 && "…") : faint("None"));
    const picturesSuffice = !lacksPicture && ![SAME_FORMULA, "does not compile"].includes(run.errorClass[i]);
    parts.append(...entries, ...(picturesSuffice ? [] : [...(run.unlabelled ? [] : text("Reference text", reference)), ...text("Answer text", answer || prediction)]));
    card.ariaBusy = null;
  });
  return card;
}

if (misses.length) {
  byId("misses").hidden = false;
  byId("reasons").append(classesCard(), confusionsCard());
  // The first miss of each kind says more than three of one kind, and the commonest kinds come first.
  // Faults of the data say nothing of the model, so they come last.
  const ofEachKind = tally(misses.map((i) => run.errorClass[i])).map(([kind]) => misses.find((i) => run.errorClass[i] === kind));
  const isOfData = (i) => ["no image", "bad reference"].includes(run.errorClass[i]);
  const ordered = [...new Set([...ofEachKind, ...misses])].sort((a, b) => isOfData(a) - isOfData(b));
  byId("first-misses").append(...ordered.slice(0, FIRST_MISSES).map(missCard));
  byId("all-misses").textContent = misses.length > 1 ? `Show all ${count(misses.length)}, with details` : "Show its details";
  byId("all-misses").onclick = () => showMisses({});
}
