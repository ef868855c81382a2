// The plots of a run. Each bar stands for some rows, and choosing it lists them.
const MOST_CONFUSIONS = 12;

function wilson(hits, n) {
  const [share, z2] = [hits / n, 1.96 ** 2];
  const spread = 1.96 * Math.sqrt(share * (1 - share) / n + z2 / (4 * n * n));
  return [-spread, spread].map((side) => 100 * (share + z2 / (2 * n) + side) / (1 + z2 / n));
}

function figure(title) {
  const [area, numbers] = [element("div", "plot"), element("div", "bar")];
  area.setAttribute("aria-hidden", "true");
  const details = element("details", "", element("summary", "faint", "Figures and rows"), numbers);
  const caption = element("figcaption", "", title);
  byId("plots").append(element("figure", "card", caption, area, details));
  return {area, numbers, caption};
}

// A bar has a label, a value, a note for the reader, a test of a row and perhaps an interval.
async function drawBars({area, numbers}, bars, {upright = false, axis = "", unit, range}) {
  const choose = (bar) => showRows(bar.filter ?? bar.label, bar.test);
  numbers.replaceChildren(...bars.map((bar) =>
    Object.assign(element("button", "", `${bar.label}: ${bar.note}`), {onclick: () => choose(bar)})));
  const [along, across] = upright ? ["x", "y"] : ["y", "x"];
  const trace = {
    type: "bar",
    orientation: upright ? "v" : "h",
    [along]: bars.map((_, n) => n),
    [across]: bars.map((bar) => bar.value),
    hovertext: bars.map((bar) => plain(`${bar.label}: ${bar.note}`)),
    hoverinfo: "text",
    marker: {opacity: 0.7},
  };
  if (bars[0].interval) {
    trace[`error_${across}`] = {
      array: bars.map((bar) => bar.interval[1] - bar.value),
      arrayminus: bars.map((bar) => bar.value - bar.interval[0]),
    };
  }
  const short = (label) => (label.length > 26 ? `${label.slice(0, 25)}…` : label);
  const ticks = {tickvals: trace[along], ticktext: bars.map((bar) => plain(short(bar.label))), ticklabelstandoff: 6};
  await plot(area, [trace], {
    bargap: 0.3,
    [`${along}axis`]: {...ticks, title: {text: axis}, showgrid: false, zeroline: false, autorange: upright || "reversed"},
    [`${across}axis`]: {title: {text: unit}, range, tickformat: ",d", ...(!range && bars[0].value < 6 && {dtick: 1})},
  });
  area.removeAllListeners("plotly_click");
  area.on("plotly_click", (event) => choose(bars[event.points[0].pointIndex]));
}

function drawSlicing(place, slicing) {
  const metric = byId("plotted").value;
  place.caption.textContent = `${metric} by ${slicing.title.toLowerCase()}`;
  const bars = slicing.labels.flatMap((label, group) => {
    const test = (i) => slicing.membership[i] >> group & 1;
    const rows = everyRow.filter(test);
    const hits = rows.filter((i) => run.verdicts[metric][i]).length;
    const value = 100 * hits / rows.length;
    const note = `${value.toFixed(1)}% of ${count(rows.length)} rows`;
    return rows.length ? [{label, value, note, test, interval: wilson(hits, rows.length), filter: `${slicing.title}: ${label}`}] : [];
  });
  return drawBars(place, bars, {upright: slicing.ordered, axis: slicing.axis, unit: "%", range: [0, 100]});
}

function drawCounts(title, counts, testFor) {
  const bars = counts.map(([label, value]) => ({label, value, note: `${count(value)} rows`, test: testFor(label)}));
  return bars.length && drawBars(figure(title), bars, {unit: "rows"});
}

async function drawPlots() {
  // A prediction that loops or does not compile differs everywhere, which says nothing of symbols.
  const confusionsIn = (i) => (["loops", "does not compile", "bad reference"].includes(run.error_class[i]) || matched[i]
    ? [] : [...new Set((run.differences[i] ?? []).filter(([a, b]) => a && b).map(differenceLabel))]);
  await drawCounts("Why rows are missed", tally(Object.values(run.error_class)), (kind) => (i) => run.error_class[i] === kind);
  await drawCounts("Most confused symbols, reference → prediction", tally(everyRow.flatMap(confusionsIn)).slice(0, MOST_CONFUSIONS),
    (label) => (i) => confusionsIn(i).includes(label));
  const places = run.slicings.map(() => figure(""));
  const drawSlicings = () => Promise.all(run.slicings.map((slicing, n) => drawSlicing(places[n], slicing)));
  byId("plotted").onchange = drawSlicings;
  await drawSlicings();
  const times = run.seconds.filter((seconds) => seconds !== null).map((seconds) => 1000 * seconds).sort((a, b) => a - b);
  if (times.length) {
    const {area, numbers} = figure("Latency");
    numbers.append([50, 90, 99].map((p) => `${p}% within ${count(times[Math.ceil(times.length * p / 100) - 1])} ms`).join(", "));
    await plot(area, [{type: "histogram", x: times, nbinsx: 30, marker: {opacity: 0.7}}],
      {bargap: 0.08, xaxis: {title: {text: "ms a row"}, rangemode: "tozero"}, yaxis: {title: {text: "rows"}}});
  }
  byId("failures").hidden = !byId("plots").children.length;
  byId("plots").dataset.drawn = "";
}

byId("plotted").append(...Object.keys(run.verdicts).map((name) => new Option(name)));
// In a task of its own, so that the rows' pictures do not wait for the plots.
pageRead.then(() => setTimeout(drawPlots));
