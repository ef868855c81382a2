// The rows that row_cards.py wrote: `tables` has one table for each run, by columns.
const {texts: {tables, glyphs: knownGlyphs, block: layoutsABlock}, inputs: inputNumbers} = JSON.parse(byId("card-tables").textContent);
tables.forEach((table, n) => Object.assign(table, inputNumbers[n]));

const tokensOf = (text) => text.split(" ").filter(Boolean);
const differenceLabel = ([expected, got, kind]) => (kind === "more" ? got : `${expected || "nothing"} → ${got || "nothing"}`);

function textsOf(table, i) {
  const reference = table.reference[i];
  const prediction = table.prediction[i] ?? reference;
  const answer = table.answer[i] ?? prediction;
  return {
    reference,
    prediction,
    answer,
    printed: table.printed[i],
    correction: table.corrections[i]?.text,
    referenceTokens: table.referenceTokens[i] ?? reference,
    predictionTokens: table.predictionTokens[i] ?? answer,
  };
}

const errorsOf = (table, i) => Object.entries(table.errors).filter(([, column]) => column[i]).map(([label, column]) => [label, column[i]]);

// What a search looks in: the row's own texts, and none of the card's labels.
const searchTexts = (table, i) => [table.id[i], ...Object.values(textsOf(table, i)), ...errorsOf(table, i).map(([, text]) => text)];
