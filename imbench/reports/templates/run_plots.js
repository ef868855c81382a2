// The plots of a run's scores by group. Each bar stands for some rows, and choosing it lists them.

function figure(title) {
  const [caption, area] = [element("figcaption", "", title), element("div", "plot")];
  const card = element("figure", "card", caption, area);
  byId("plots").insertBefore(card, byId("latency"));
  return {caption, area};
}

function drawSlicing(place, slicing, metric) {
  place.caption.textContent = `${metric} by ${slicing.title.toLowerCase()}`;
  const bars = slicing.bars[metric].map((bar) => ({...bar, choose: () => browser.show({group: groupName(slicing, bar.label)})}));
  plotBars(place.area, {bars, labels: slicing.axis, axis: {title: "% of rows", range: [0, 100]}});
}

const slicingPlaces = slicings.map(() => figure(""));
let plottedMetric = null;
byId("plotted").append(...[...new Set([usualMetric, ...Object.keys(run.verdicts)])].map((name) => new Option(name)));
byId("plotted").parentElement.hidden = !slicings.length;
byId("plotted").onchange = ({target}) => address.go({metric: target.selectedIndex ? target.value : "", page: ""});
address.watch(() => {
  if (chosenMetric !== plottedMetric) slicings.forEach((slicing, n) => drawSlicing(slicingPlaces[n], slicing, chosenMetric));
  plottedMetric = byId("plotted").value = chosenMetric;
});
byId("failures").hidden = byId("to-failures").hidden = !byId("plots").children.length;
byId("plots").dataset.drawn = "";
