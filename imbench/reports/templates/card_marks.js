// Finds the glyphs that a row's differences are about. A glyph that differs only in how it was
// typeset, as a taller bracket does, is named by no difference and gets no mark.
const MOST_MARKED_GLYPHS = 3000;

function markedGlyphs(reference, prediction, differences) {
  const [a, b] = [reference, prediction].map((render) => (render?.glyphs ?? []).filter((glyph) => glyph.symbol).slice(0, MOST_MARKED_GLYPHS));
  const marked = [[], []];
  if (!a.length || !b.length) return marked;
  const named = (side, entries) => new Set(entries.flatMap((entry) => entry[side].split(" ")).map((word) => word.replace(/(?<=[a-z]){$/, "")));
  const changed = [0, 1].map((side) => named(side, differences));
  const restyled = named(0, differences.filter(([, , kind]) => kind === "font"));
  const scriptMoved = changed.some((words) => ["^", "_", "superscript", "subscript"].some((word) => words.has(word)));
  const isRestyled = (old, now) => old.family !== now.family && restyled.has(old.symbol);
  const isMoved = (old, now) => old.size !== now.size && (scriptMoved || changed.every((words) => words.has(old.symbol)));
  for (const [i, j] of align(...[a, b].map((glyphs) => glyphs.map((glyph) => glyph.symbol)))) {
    const pair = [a[i], b[j]];
    const inBoth = pair.every(Boolean) && (isRestyled(...pair) || isMoved(...pair));
    pair.forEach((glyph, side) => {
      if (inBoth || (glyph && !pair[1 - side] && changed[side].has(glyph.symbol))) marked[side].push(glyph);
    });
  }
  return marked;
}

function markOn(render, glyph, className) {
  const mark = withAttributes(element("i", `glyph-mark ${className}`), {title: glyph.symbol});
  const [across, down] = [100 / render.width, 100 / render.height];
  mark.style.inset = [
    glyph.y * down, 100 - (glyph.x + glyph.width) * across, 100 - (glyph.y + glyph.height) * down, glyph.x * across,
  ].map((percent) => `${percent}%`).join(" ");
  return mark;
}
