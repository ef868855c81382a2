// The filters and orders of a run's rows.
const [run] = tables;
const slicings = JSON.parse(byId("slicings").textContent);
const pageTable = byId("page-table") && JSON.parse(byId("page-table").textContent);
const everyRow = run.id.map((_, i) => i);
// The page starts on the metric by which its first sentence counts the right formulas.
const usualMetric = byId("misses").dataset.verdict;
const matched = run.verdicts[usualMetric];

// The reader chooses one metric for the plots and for the list of rows.
let chosenMetric;
address.watch(() => {
  chosenMetric = Object.hasOwn(run.verdicts, address.get("metric")) ? address.get("metric") : usualMetric;
  byId("judge").textContent = chosenMetric;
});
const isMiss = (i) => !run.verdicts[chosenMetric][i];

// Every miss gets a class here, so that the classes add up to the first sentence's count.
const SAME_FORMULA = "written differently";
run.classMeanings[SAME_FORMULA] = `It is the same formula, but ${usualMetric} is stricter than tree_match.`;
run.classMeanings.other = "The kind of error is not known. Add tree_match to --metrics to see it.";
const classOf = (i) => (!textsOf(run, i).answer.trim() ? "no answer" : run.verdicts.tree_match?.[i] ? SAME_FORMULA : "other");
for (const i of everyRow) if (!matched[i]) run.errorClass[i] ??= classOf(i);

function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

// A run with no trees has only its tokens to say which were read as which.
function swappedTokens(i) {
  const {referenceTokens, predictionTokens} = textsOf(run, i);
  const stretches = tokenStretches(...[referenceTokens, predictionTokens].map((text) => tokensOf(text).slice(0, 300)));
  return stretches.flatMap(({tag: side, tokens}, n) => {
    const next = stretches[n + 1];
    return side === "del" && next?.tag === "ins" && next.tokens.length === tokens.length ? tokens.map((token, k) => [token, next.tokens[k]]) : [];
  });
}

// A prediction that is empty, loops or does not compile differs everywhere, which says nothing of symbols.
const confusionsIn = once((i) => {
  if (run.unlabelled || matched[i] || !textsOf(run, i).answer.trim() || ["loops", "does not compile", "bad reference"].includes(run.errorClass[i])) return [];
  const differences = run.differences ? run.differences[i] ?? [] : swappedTokens(i);
  return [...new Set(differences.filter(([expected, got]) => expected && got).map(differenceLabel))];
});

const groupName = (slicing, label) => `${slicing.title}: ${label}`;
const groups = new Map(slicings.flatMap((slicing) =>
  slicing.labels.map((label, group) => [groupName(slicing, label), (i) => slicing.membership[i] >> group & 1])));
const valuesOf = (column) => tally(Object.values(column)).map(([value]) => ({value, label: value, test: (i) => column[i] === value}));
const rivals = Object.entries(run.verdicts).filter(([name]) => name !== usualMetric && name !== "compile_rate");
const lengthOf = (i) => tokensOf(textsOf(run, i)[run.unlabelled ? "predictionTokens" : "referenceTokens"]).length;

// With no labels, the rows with a fault come first, and then those that the model is least sure of.
function doubtOrder() {
  const sureness = (i) => run.confidence?.[i] ?? Number.MAX_VALUE;
  const sorted = everyRow.toSorted((a, b) => matched[a] - matched[b] || sureness(a) - sureness(b));
  const places = new Map(sorted.map((i, place) => [i, place]));
  return {value: "doubtful", label: "Doubtful first", key: (i) => places.get(i)};
}

const isAnswered = (i) => ["ok", "truncated"].includes(run.status[i]);
const confidenceField = () => withAttributes(element("input"),
  {id: "least-confidence", inputmode: "decimal", autocomplete: "off", placeholder: "Confidence at least", "aria-label": "Confidence at least"});

const browser = browseRows({
  ids: run.id,
  card: (i) => rowCard([{table: run, i}], pageTable && pageNote(i)),
  texts: (i) => searchTexts(run, i),
  filters: [
    {key: "outcome", label: "Outcome", all: `All rows (${count(everyRow.length)})`, usual: run.unlabelled ? null : "missed", follows: () => chosenMetric, options: [
      {value: "missed", label: run.unlabelled ? "With a fault" : "Missed or failed", test: isMiss},
      {value: "matched", label: run.unlabelled ? "No fault found" : "Matched", test: (i) => !isMiss(i)},
    ]},
    {key: "status", label: "Status", all: "Any status", options: valuesOf(run.status)},
    {key: "class", label: "Error class", all: "Any error class", options: valuesOf(run.errorClass)},
    {key: "disagreement", label: "Metrics that disagree", all: "Metrics agree or not", options: rivals.flatMap(([name, holds]) => [
      {value: `only-${name}`, label: `${name} ✓ but ${usualMetric} ✗`, test: (i) => holds[i] && !matched[i]},
      {value: `not-${name}`, label: `${name} ✗ but ${usualMetric} ✓`, test: (i) => !holds[i] && matched[i]},
    ])},
    ...(run.confidence ? [{key: "confidence", field: confidenceField(), testFor: (least) => (i) => isAnswered(i) && (run.confidence[i] ?? NaN) >= least}] : []),
    {key: "group", testFor: (name) => groups.get(name)},
    {key: "rowsof", testFor: (id) => pageTable && ((i) => pageTable.pages[pageTable.ofRow[i]].id === id)},
    {key: "confusion", testFor: (label) => (i) => confusionsIn(i).includes(label)},
  ],
  orders: [
    ...(run.unlabelled ? [doubtOrder()] : []),
    {value: "dataset", label: "Dataset order", key: (i) => i},
    ...Object.entries(run.scores).flatMap(([name, values]) => {
      const sign = run.lowerIsBetter.includes(name) ? -1 : 1;
      return [
        {value: `worst-${name}`, label: `Worst ${name} first`, key: (i) => sign * values[i]},
        {value: `best-${name}`, label: `Best ${name} first`, key: (i) => -sign * values[i]},
      ];
    }),
    ...(run.confidence ? [
      {value: "surest", label: "Surest first", key: (i) => -(run.confidence[i] ?? -Number.MAX_VALUE)},
      {value: "least-sure", label: "Least sure first", key: (i) => run.confidence[i] ?? Number.MAX_VALUE},
    ] : []),
    {value: "shortest", label: "Shortest first", key: lengthOf},
    {value: "longest", label: "Longest first", key: (i) => -lengthOf(i)},
    ...(run.seconds.some(Boolean) ? [{value: "slowest", label: "Slowest first", key: (i) => -run.seconds[i]}] : []),
  ],
});
