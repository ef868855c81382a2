// The plots of where a run fails. Each bar stands for some rows, and choosing it lists them.
const MOST_CONFUSIONS = 12;

function figure(title) {
  const [caption, area] = [element("figcaption", "", title), element("div", "plot")];
  const card = element("figure", "card", caption, area);
  byId("plots").insertBefore(card, byId("latency"));
  return {card, caption, area};
}

function drawCounts(title, counts, key) {
  if (!counts.length) return null;
  const place = figure(title);
  const bars = counts.map(([label, value]) => ({label, value, note: counted(value, "row"), choose: () => browser.show({[key]: label})}));
  plotBars(place.area, {bars, axis: {title: "rows", whole: true}});
  return place;
}

function drawSlicing(place, slicing, metric) {
  place.caption.textContent = `${metric} by ${slicing.title.toLowerCase()}`;
  const bars = slicing.bars[metric].map((bar) => ({...bar, choose: () => browser.show({group: groupName(slicing, bar.label)})}));
  plotBars(place.area, {bars, labels: slicing.axis, axis: {title: "% of rows", range: [0, 100]}});
}

drawCounts("Error classes", tally(Object.values(run.errorClass)), "class")?.card.append(classMeanings());
drawCounts("Most confused symbols, reference → prediction", tally(everyRow.flatMap((i) => confusionsIn(i))).slice(0, MOST_CONFUSIONS), "confusion");

const slicingPlaces = slicings.map(() => figure(""));
let plottedMetric = null;
byId("plotted").append(...Object.keys(run.verdicts).map((name) => new Option(name)));
byId("plotted").parentElement.hidden = !slicings.length;
byId("plotted").onchange = ({target}) => address.go({metric: target.selectedIndex ? target.value : "", page: ""});
address.watch(() => {
  if (chosenMetric !== plottedMetric) slicings.forEach((slicing, n) => drawSlicing(slicingPlaces[n], slicing, chosenMetric));
  plottedMetric = byId("plotted").value = chosenMetric;
});
byId("failures").hidden = byId("to-failures").hidden = !byId("plots").children.length;
byId("plots").dataset.drawn = "";
