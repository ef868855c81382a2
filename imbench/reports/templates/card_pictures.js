// Puts renders together from the glyphs and layouts that row_cards.py wrote.
const LEFT_OUT = -2;
const LAYOUT_START = -1;
const RENDER_SCALE = 0.65;
const SMALLEST_SCALE = 0.4;
const [WIDE_GAP, CLOSED_GAP] = [600, 80];

function once(make) {
  const made = new Map();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

const pooled = once((id) => byId(id).textContent.split(" "));

const unpacked = (base64) => new Response(new Response(bytesOf(base64)).body.pipeThrough(new DecompressionStream("deflate")));

function pooledImage(number, alt = "", pool = "card-images") {
  const base64 = pooled(pool)[number];
  return Object.assign(new Image(), {alt, src: `data:image/${base64.startsWith(btoa("RIF")) ? "webp" : "png"};base64,${base64}`});
}

const loadedImage = once((number) => new Promise((resolve, reject) => {
  const image = Object.assign(pooledImage(number), {onload: () => resolve(image), onerror: reject});
}));

const blockOfLayouts = once(async (block) => {
  const numbers = new Int32Array(await unpacked(pooled("card-layouts")[block]).arrayBuffer());
  const n = numbers.length / 3;
  const [images, x, y] = [0, 1, 2].map((column) => numbers.subarray(column * n, (column + 1) * n));
  const starts = [0];
  for (let i = 1; i < n; i++) {
    x[i] += x[i - 1];
    y[i] += y[i - 1];
    if (images[i] === LAYOUT_START) starts.push(i);
  }
  return {images, x, y, starts: [...starts, n]};
});

// TeX puts an equation's number at the edge of a very wide page. This moves it next to the formula.
function closeWideGaps(glyphs) {
  let [right, removed] = [0, 0];
  for (const glyph of glyphs.toSorted((a, b) => a.x - b.x)) {
    if (glyph.x - right > WIDE_GAP) removed += glyph.x - right - CLOSED_GAP;
    right = Math.max(right, glyph.x + glyph.width);
    glyph.x -= removed;
  }
  return removed;
}

// A render has a size, glyphs with their boxes, and `canvas`, which has the pixels that were scored.
async function drawRender(number) {
  const {images, x, y, starts} = await blockOfLayouts(Math.floor(number / layoutsABlock));
  const [start, end] = starts.slice(number % layoutsABlock);
  const loaded = await Promise.all(Array.from(images.subarray(start + 1, end), loadedImage));
  const glyphs = loaded.map((image, n) => {
    const i = start + 1 + n;
    const [symbol, family, size] = knownGlyphs[images[i]] ?? [];
    return {image, symbol, family, size, x: x[i], y: y[i], width: image.width, height: image.height};
  });
  const [width, height] = [x[start] - closeWideGaps(glyphs), y[start]];
  const canvas = Object.assign(element("canvas"), {width, height});
  const context = canvas.getContext("2d", {willReadFrequently: true});
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, height);
  context.globalCompositeOperation = "darken";
  for (const glyph of glyphs) context.drawImage(glyph.image, glyph.x, glyph.y);
  return {width, height, glyphs, canvas};
}

// A narrow screen shrinks a picture as far as it stays legible, and then scrolls it.
// `widest` is the width of the card's widest picture, so that all have one scale.
function framed(canvas, label, widest, ...marks) {
  const sheet = element("div", "sheet", withAttributes(canvas, {role: "img", "aria-label": label}), ...marks);
  sheet.style.width = `clamp(${canvas.width * SMALLEST_SCALE}px, (100% - 2 * var(--edge)) * ${canvas.width / widest}, ${canvas.width * RENDER_SCALE}px)`;
  return element("div", "paper", sheet);
}
