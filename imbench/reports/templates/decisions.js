// What a person has decided of each row: {correction} or {accepted}, and any unfinished {draft, typed}.
// On unlabelled runs, the label that she gives is the correction.
//
// A decision belongs to a row's id and label. It does not depend on the page, the runs or the name of
// their data, so every page of the same data has it. Each has a key of its own in the browser's
// storage, so that two tabs do not overwrite each other:
//
//   imbench-label:[DATA, id, label]         the decision, with its time
//   imbench-label:[name, split, id, label]  the same as 0.3.0 stored it, with no time
//   imbench-data:DATA                       the data's first rows, as [id, checksum of the label]
const review = JSON.parse(byId("review").textContent);
const SAMPLED_ROWS = 50;
const isSettled = (decision) => Boolean(decision.accepted || decision.correction);

// The CRC-32 of a text's words, as data_checks.py computes it.
function checksum(text) {
  let crc = -1;
  for (const byte of new TextEncoder().encode(text.split(/[ \t-\r]+/).filter(Boolean).join(" "))) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ ((crc & 1) * 0xedb88320);
  }
  return ~crc >>> 0;
}

const decisions = (() => {
  const PREFIX = "imbench-label:";
  const labels = new Map(review.labels);
  const sample = JSON.stringify(review.labels.slice(0, SAMPLED_ROWS));
  const ownData = checksum(sample);
  const [known, relabelled] = [new Map(), new Map()];

  // Two datasets that number their rows can share an id and its label by chance, but not most of them.
  const isThisData = once((data) => {
    const shared = JSON.parse(localStorage.getItem(`imbench-data:${data}`) ?? "[]").filter(([id]) => labels.has(id));
    return 2 * shared.filter(([id, label]) => labels.get(id) === label).length >= shared.length;
  });

  // The latest counts. Of those with no time, a decision beats none, and then this data's name wins.
  const rank = ({decision, data}) => decision.time ?? 4 * isSettled(decision) + 2 * ("draft" in decision) + (data === review.dataset);

  function read(key) {
    const parts = JSON.parse(key.slice(PREFIX.length));
    const [data, id, reference] = [parts[0], ...parts.slice(-2)];
    if (!labels.has(id) || !isThisData(data)) return;
    const found = {id, reference, data, decision: JSON.parse(localStorage.getItem(key))};
    const kept = labels.get(id) === checksum(reference) ? known : relabelled;
    if (rank(found) > (kept.has(id) ? rank(kept.get(id)) : -1)) kept.set(id, found);
  }

  // A browser may forbid storage, and every local file can write to it.
  function unlessRefused(action, otherwise) {
    try {
      action();
    } catch {
      otherwise?.();
    }
  }

  const warn = () => { byId("no-storage").hidden = false; };
  const get = (row) => known.get(row.id)?.decision ?? {};
  return {
    get,
    load: () => unlessRefused(() => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).forEach((key) => unlessRefused(() => read(key))), warn),
    set({id, reference}, changed) {
      const decision = {...changed, time: Math.max(Date.now(), (get({id}).time ?? 0) + 1)};
      known.set(id, {id, reference, decision});
      unlessRefused(() => {
        localStorage.setItem(`imbench-data:${ownData}`, sample);
        localStorage.setItem(PREFIX + JSON.stringify([ownData, id, reference]), JSON.stringify(decision));
      }, warn);
    },
    // Corrections of a label that the row no longer has. `--errata` would refuse them for this data.
    outdated: () => [...relabelled.values()].filter((one) => one.decision.correction && !isSettled(get(one))),
    // The rows of this data that were decided on another page, and that this one does not list.
    unlisted() {
      const listed = new Set(review.rows.map(({id}) => id));
      return [...known.values()].filter(({id}) => !listed.has(id)).map(({id, reference}) => ({id, reference}));
    },
  };
})();
decisions.load();

const isDecided = (row) => isSettled(decisions.get(row));
const isCorrected = (row) => Boolean(decisions.get(row).correction);
const decisionFor = (row, text) => (text.trim() === row.reference.trim() ? {accepted: true} : {correction: text.trim()});

// Says why a text cannot be a label, by the rule of `unpaired` in latex/groups.py.
function faultOf(text) {
  if (!text.trim()) return "it is empty";
  const pieces = text.match(/\\[a-zA-Z]+|\\.|[{}]/gs) ?? [];
  for (const [opening, closing] of [["{", "}"], ["\\begin", "\\end"], ["\\left", "\\right"]]) {
    let depth = 0;
    for (const piece of pieces) {
      depth += (piece === opening) - (piece === closing);
      if (depth < 0) return `a ${closing} has no ${opening} before it`;
    }
    if (depth) return `a ${opening} has no ${closing} after it`;
  }
  return "";
}

// An editor opens with the rival in it, which is not yet a decision.
function draftFault(row) {
  const {draft, typed, correction} = decisions.get(row);
  const isTyped = typed ?? ("rival" in row && draft !== (correction ?? row.rival));
  return isTyped ? faultOf(draft) : "it was opened, and not confirmed with Enter";
}

function download(rows) {
  const saved = ({id, reference}, {correction}) => (review.unlabelled ? {id, reference: correction} : {id, reference, correction});
  const lines = rows.map((row) => `${JSON.stringify(saved(row, decisions.get(row)))}\n`);
  const href = URL.createObjectURL(new Blob(lines, {type: "application/jsonl"}));
  withAttributes(element("a"), {href, download: review.unlabelled ? "labels.jsonl" : "errata.jsonl"}).click();
}
