"use strict";
const PAGE = 20;
const ERRORS = {error: "Model error", reference_tex_error: "TeX, reference", prediction_tex_error: "TeX, prediction"};
const byId = (id) => document.getElementById(id);
const all = JSON.parse(byId("data").textContent);
let found = all;
let first = 0;

// Strings become text nodes, so nothing from a row is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function picture(row, side) {
  if (!row.pictures[side]) return element("span", "faint", "No picture");
  const image = new Image();
  image.alt = `The ${side} of ${row.id}`;
  image.src = `data:image/${side === "input" ? "webp" : "png"};base64,${row.pictures[side]}`;
  if (side !== "input") image.onload = () => { image.width = image.naturalWidth * 0.65; };
  return image;
}

function tokens(row) {
  const marked = row.diff.flatMap(([a, b]) =>
    b === undefined ? [a] : [a && element("del", "", a), b && element("ins", "", b)].filter(Boolean));
  return element("code", "", ...marked.flatMap((piece) => [piece, " "]));
}

function card(row) {
  const tags = Object.entries(row.verdicts).map(([name, holds]) =>
    element("span", `tag ${holds ? "good" : "bad"}`, `${holds ? "✓" : "✗"} ${name}`));
  if (row.error_class) tags.unshift(element("span", "tag", row.error_class));
  if (row.status !== "ok") tags.unshift(element("span", "tag bad", row.status));
  const list = element("dl", "");
  const add = (label, content) => list.append(element("dt", "", label), element("dd", "", content));
  if (!row.pictures) add("Pictures", "Left out to keep this page small. See pictures.parquet.");
  if (row.pictures?.input) add("Input", picture(row, "input"));
  if (row.pictures?.reference || row.pictures?.prediction) {
    add("Reference", picture(row, "reference"));
    add("Prediction", picture(row, "prediction"));
  }
  const symbols = row.differences.map(([a, b]) => `${a || "nothing"} → ${b || "nothing"}`);
  if (symbols.length) add("Symbols", element("code", "", symbols.join("  ·  ")));
  add("Tokens", tokens(row));
  if (row.written) add("As written", element("code", "", row.written));
  for (const [kind, text] of Object.entries(row.errors)) add(ERRORS[kind], element("code", "", text));
  return element("article", "card", element("div", "bar", element("strong", "mono", row.id), ...tags), list);
}

function draw(start) {
  first = start;
  const shown = found.slice(first, first + PAGE);
  byId("rows").replaceChildren(...shown.map(card));
  byId("position").textContent = shown.length
    ? `${first + 1} to ${first + shown.length} of ${found.length.toLocaleString("en")}` : "No rows";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= found.length;
}

function searchable(row) {
  const side = (index) => row.diff.map((stretch) => stretch.at(index)).join("");
  return [row.id, row.status, side(0), side(-1), row.written, ...Object.values(row.errors)].join("\n").replaceAll(" ", "");
}

byId("search").oninput = (event) => {
  const wanted = event.target.value.replaceAll(" ", "");
  found = all.filter((row) => (row.text ??= searchable(row)).includes(wanted));
  draw(0);
};
byId("previous").onclick = () => draw(first - PAGE);
byId("next").onclick = () => draw(first + PAGE);
draw(0);
