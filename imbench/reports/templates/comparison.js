// The rows that changed between two runs. Both tables have them in the same order.
const changes = JSON.parse(byId("changed-rows").textContent);
const reportLink = (report, id) => report && `${report}&${new URLSearchParams({row: id})}`;

// An unlabelled run's card has no reference, so a label that was given for the row is added.
const givenLabel = (i) => (tables[1].unlabelled && tables[1].reference[i] ? [element("dl", "", ...textEntry("Label", tables[1].reference[i], tables[1]))] : []);

browseRows({
  ids: tables[1].id,
  card: (i) => rowCard(["Baseline", "Candidate"].map((label, n) => ({table: tables[n], i, label, href: reportLink(changes.reports[n], tables[n].id[i])})), ...givenLabel(i)),
  texts: (i) => tables.flatMap((table) => searchTexts(table, i)),
  filters: [{
    key: "change",
    label: "Change",
    all: `All that changed (${count(changes.kinds.length)})`,
    usual: changes.kinds[0],
    options: [...new Set(changes.kinds)].map((kind) => ({value: kind, label: `Rows that ${kind === "fixed" ? "were fixed" : kind}`, test: (i) => changes.kinds[i] === kind})),
  }],
});
