// A plot's axes. Every place is a percentage, so a plot follows its box with no measuring.
const MOST_TICKS = 5;

function linearTicks(low, high, whole) {
  const rough = Math.max((high - low) / MOST_TICKS, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * (1 - 1e-9));
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({length: last - first + 1}, (_, n) => Number(((first + n) * step).toPrecision(12)));
}

function logTicks(low, high) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const factors = last - first > 2 ? [1] : [1, 2, 5];
  const ticks = Array.from({length: last - first + 3}, (_, n) => factors.map((factor) => factor * 10 ** (first + n - 1))).flat();
  return ticks.slice(ticks.findLastIndex((tick) => tick < low), ticks.findIndex((tick) => tick > high) + 1);
}

// Without a `range`, an axis runs between the round numbers that hold all of `values`.
function makeAxis({title = "", range, includes = [], log = false, whole = false} = {}, values) {
  const known = [...values, ...includes].filter((value) => Number.isFinite(value) && (!log || value > 0)).sort((a, b) => a - b);
  const [least, most] = range ?? [known[0] ?? 1, known.at(-1) ?? 1];
  const round = log ? logTicks(least, most) : linearTicks(least, most > least ? most : least + 1, whole);
  const [low, high] = range ?? [round[0], round.at(-1)];
  const scale = log ? Math.log10 : Number;
  const share = (value) => (scale(Math.min(high, Math.max(low, value))) - scale(low)) / (scale(high) - scale(low));
  return {title, ticks: round.filter((tick) => low <= tick && tick <= high), place: (value) => 100 * share(value)};
}

function placed(node, places) {
  for (const [side, percent] of Object.entries(places)) node.style[side] = `${percent}%`;
  return node;
}

const fourDigits = new Intl.NumberFormat("en", {maximumSignificantDigits: 4}).format;
const plainNumber = (value) => (Math.abs(value) < 1000 ? fourDigits(value) : count(Math.round(value)));

// `side` is "left" for a level axis and "bottom" for an upright one.
function tickLabels(axis, side) {
  const labels = axis.ticks.map((tick) => placed(element("span", "", plainNumber(tick)), {[side]: axis.place(tick)}));
  return withAttributes(element("div", `ticks from-${side}`, ...labels), {"aria-hidden": true});
}

const gridLines = (axis, side) => axis.ticks.map((tick) => placed(element("i", `grid from-${side}`), {[side]: axis.place(tick)}));
