// Bars, whiskers and curves. Each function fills `area`, and may be called again to redraw it.
//
//   plotBars(area, {axis: AXIS, labels: "what the bars are", bars: [BAR, ...]})
//   plotCurves(area, {x: AXIS, y: AXIS, series: [{name, points: [POINT, ...], style, colour}, ...]})
//
//   AXIS   {title, range: [low, high], includes, log, whole}. All are optional. `whole` keeps ticks to
//          whole numbers, and plots share a scale if each `includes` the values of all.
//   BAR    {label, value, low, high, series, colour, text, note, choose}. Bars of one label stand together, a
//          colour for each `series`. `text` is printed beside the bar, and `note` is its full reading.
//   POINT  {x, y, low, high, note, choose}. `low` and `high` give a whisker, and `choose` is called on
//          a click or on Enter.
//   colour A number that gives a series the same look in several plots. Usually it is the series' place.
//   style  "line" (the default), "marked" (line and points), "points", or "guide" (dashed and grey).
//
// A template needs no script of its own: <div class="plot" data-plot="{{ spec|tojson|forceescape }}">
// is drawn as bars if `spec` has `bars`, and otherwise as curves.
const SERIES_COLOURS = 8;
const SERIES_SHAPES = 3;
const seriesClass = (n) => `colour-${n % SERIES_COLOURS} shape-${n % SERIES_SHAPES}`;
const hasWhisker = (item) => Number.isFinite(item.low) && Number.isFinite(item.high);
const whiskerWords = (item) => (hasWhisker(item) ? ` (${plainNumber(item.low)} to ${plainNumber(item.high)})` : "");

function legend(entries) {
  const keys = entries.filter(([name]) => name).map(([name, look]) => element("li", "", element("i", `mark ${look}`), element("bdi", "", name)));
  return keys.length > 0 && element("ul", "legend", ...keys);
}

function plotBars(area, {axis: wanted, labels = "", bars}) {
  const axis = makeAxis(wanted, [0, ...bars.flatMap((bar) => [bar.value, bar.low, bar.high])]);
  const names = [...new Set(bars.map((bar) => bar.series))];
  const look = (name) => `colour-${(bars.find((bar) => bar.series === name).colour ?? names.indexOf(name)) % SERIES_COLOURS}`;
  const between = (className, a, b) =>
    placed(element("i", className), {left: axis.place(Math.min(a, b)), right: 100 - axis.place(Math.max(a, b))});
  const rows = [...Map.groupBy(bars, (bar) => bar.label).values()].flatMap((group) => group.map((bar, n) => {
    const text = bar.text ?? plainNumber(bar.value);
    const reading = `${[bar.label, bar.series].filter(Boolean).join(", ")}: ${bar.note ?? text + whiskerWords(bar)}`;
    const parts = [
      element("bdi", "label", n === 0 && bar.label),
      element("span", "track", ...gridLines(axis, "left"), between("fill", 0, bar.value), hasWhisker(bar) && between("span", bar.low, bar.high)),
      element("span", "value", text),
    ];
    const className = `plot-bar ${look(bar.series)}${n ? " further" : ""}`;
    // The whole line is the button, so that a bar of no length can be chosen too.
    const row = bar.choose ? actionButton(className, bar.choose, ...parts) : withAttributes(element("div", className, ...parts), {role: "img"});
    return withAttributes(row, {title: reading, "aria-label": reading});
  }));
  const lines = element("div", "plot-bars", labels && element("span", "title labels", labels), ...rows, tickLabels(axis, "left"), element("span", "title level", axis.title));
  area.replaceChildren(...[legend(names.map((name) => [name, look(name)])), lines].filter(Boolean));
}

function polyline(places, look) {
  const shape = (tag, attributes) => withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  const svg = shape("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", class: look});
  svg.append(shape("polyline", {points: places.map(({left, bottom}) => `${left},${100 - bottom}`).join(" ")}));
  return svg;
}

function plotCurves(area, {x: wantedX, y: wantedY, series}) {
  const every = series.flatMap(({points}) => points);
  const x = makeAxis(wantedX, every.map((point) => point.x));
  const y = makeAxis(wantedY, every.flatMap((point) => [point.y, point.low, point.high]));
  const field = element("div", "field", ...gridLines(x, "left"), ...gridLines(y, "bottom"));
  const coloured = series.filter(({style}) => style !== "guide");
  const look = (one) => (one.style === "guide" ? "guide" : seriesClass(one.colour ?? coloured.indexOf(one)));
  const stops = [];
  for (const one of series) {
    const points = one.points.filter((point) => Number.isFinite(point.x) && Number.isFinite(point.y));
    const places = points.map((point) => ({left: x.place(point.x), bottom: y.place(point.y)}));
    if (one.style !== "points") field.append(polyline(places, look(one)));
    points.forEach((point, n) => {
      if (hasWhisker(point)) {
        field.append(placed(element("i", `span ${look(one)}`), {left: places[n].left, bottom: y.place(point.low), top: 100 - y.place(point.high)}));
      }
      if (["points", "marked"].includes(one.style) || points.length === 1) field.append(placed(element("i", `mark ${look(one)}`), places[n]));
      const figures = point.note ?? `${x.title} ${plainNumber(point.x)}; ${y.title} ${plainNumber(point.y)}${whiskerWords(point)}`;
      if (one.style !== "guide") stops.push({...places[n], reading: [one.name, figures].filter(Boolean).join(": "), choose: point.choose});
    });
  }
  withAttributes(field, {role: "group", "aria-label": `${y.title} against ${x.title}. The arrow keys read the points.`});
  const frame = element("div", "plot-curves", element("span", "title upright", y.title), tickLabels(y, "bottom"), field, tickLabels(x, "left"), element("span", "title level", x.title));
  area.replaceChildren(...[legend(series.map((one) => [one.name, look(one)])), frame, readout(field, stops)].filter(Boolean));
}

// The line under a curve reads the point that is nearest the pointer, or that the arrow keys reach.
function readout(field, stops) {
  const line = withAttributes(element("p", "readout"), {"aria-live": "polite"});
  if (!stops.length) return line;
  const ring = element("i", "ring");
  let current = 0;
  const read = (n) => {
    current = (n + stops.length) % stops.length;
    const {left, bottom, reading} = stops[current];
    field.append(placed(ring, {left, bottom}));
    line.textContent = reading;
  };
  field.tabIndex = 0;
  field.onfocus = () => read(current);
  field.onpointermove = field.onpointerdown = (event) => {
    const box = field.getBoundingClientRect();
    const distances = stops.map(({left, bottom}) =>
      Math.hypot(box.left + box.width * left / 100 - event.clientX, box.bottom - box.height * bottom / 100 - event.clientY));
    read(distances.reduce((best, distance, n) => (distance < distances[best] ? n : best), 0));
  };
  field.onclick = () => stops[current].choose?.();
  field.onkeydown = (event) => {
    const step = {ArrowRight: 1, ArrowLeft: -1}[event.key];
    if (step) {
      event.preventDefault();
      read(current + step);
    }
    if (event.key === "Enter") field.click();
  };
  return line;
}

for (const area of document.querySelectorAll("[data-plot]")) {
  const spec = JSON.parse(area.dataset.plot);
  (spec.bars ? plotBars : plotCurves)(area, spec);
}
