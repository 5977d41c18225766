// The blocked Bloom filter of internal/blocked, which a test holds this file to.

const lineBytes = 64;
const u64 = n => BigInt.asUintN(64, n);

// hashOf is XXH64 with a seed of 0.
function hashOf(bytes) {
  const [p1, p2, p3, p4, p5] = [0x9e3779b185ebca87n, 0xc2b2ae3d27d4eb4fn, 0x165667b19e3779f9n, 0x85ebca77c2b2ae63n, 0x27d4eb2f165667c5n];
  const data = new DataView(Uint8Array.from(bytes, c => c.charCodeAt(0)).buffer), n = bytes.length;
  const rotate = (x, by) => u64(x << by) | u64(x) >> (64n - by);
  const round = (lane, word) => u64(rotate(lane + word * p2, 31n) * p1);
  let at = 0, h = p5;
  if (n >= 32) {
    let lanes = [p1 + p2, p2, 0n, -p1].map(u64);
    for (; at + 32 <= n; at += 32) lanes = lanes.map((lane, i) => round(lane, data.getBigUint64(at + 8 * i, true)));
    h = rotate(lanes[0], 1n) + rotate(lanes[1], 7n) + rotate(lanes[2], 12n) + rotate(lanes[3], 18n);
    for (const lane of lanes) h = u64((h ^ round(0n, lane)) * p1 + p4);
  }
  h = u64(h + BigInt(n));
  for (; at + 8 <= n; at += 8) h = u64(rotate(h ^ round(0n, data.getBigUint64(at, true)), 27n) * p1 + p4);
  for (; at + 4 <= n; at += 4) h = u64(rotate(h ^ BigInt(data.getUint32(at, true)) * p1, 23n) * p2 + p3);
  for (; at < n; at++) h = u64(rotate(h ^ BigInt(data.getUint8(at)) * p5, 11n) * p1);
  h = u64((h ^ h >> 33n) * p2);
  h = u64((h ^ h >> 29n) * p3);
  return h ^ h >> 32n;
}

function nextHash(hash) {
  const mix = h => u64((h ^ h >> 32n) * 0xd6e8feb86659fd93n);
  return u64(mix(mix(hash)) + 1n);
}

const isSet = (line, word, bit) => (line.charCodeAt(8 * word + (bit >> 3)) >> (bit & 7) & 1) === 1;

// lineOf returns a filter's line, or "" if the page does not hold it.
function lineOf(filter, index) {
  filter.bytes ??= fromBase64(filter.lines);
  return filter.bytes.slice(lineBytes * index, lineBytes * (index + 1));
}

// probe returns the line that rejects a hash, or else the last that it tests, as
// a step of a trace has it. It returns null if the page lacks a line that it needs.
function probe(filter, hash) {
  for (let left = filter.linesPerKey - 1; ; left--, hash = nextHash(hash)) {
    const index = Number(hash * BigInt(filter.lineCount) >> 64n), line = lineOf(filter, index);
    if (!line) return null;
    const pattern = hash * 0x9e3779b97f4a7c15n;
    const bits = Array.from({length: 8}, (_, word) => Number(pattern >> BigInt(8 * word) & 63n));
    const set = bits.map((bit, word) => isSet(line, word, bit));
    if (left === 0 || set.includes(false)) return {filter: {line: index, lines: filter.lineCount, bits, set}, line: btoa(line)};
  }
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// drawLine draws a line, a word to a row, and marks the bits that a probe tested.
function drawLine(line, index, probed) {
  const squares = {set: "", clear: ""};
  for (let word = 0; word < 8; word++) {
    for (let bit = 0; bit < 64; bit++) squares[isSet(line, word, bit) ? "set" : "clear"] += `M${bit} ${word}h.85v.85h-.85z`;
  }
  const text = (x, y, anchor, words) => svg("text", {x, y, "text-anchor": anchor}, words);
  const tested = (probed?.bits ?? []).map((bit, word) =>
    svg("rect", {x: bit - 0.05, y: word - 0.05, width: 0.95, height: 0.95, class: probed.set[word] ? "tested-set" : "tested-clear"}));
  return svg("svg", {class: "line", viewBox: "-8.5 -3 73 11.5", role: "img", "aria-label": `The 512 bits of filter block ${index}`},
    svg("path", {class: "clear", d: squares.clear}), svg("path", {class: "set", d: squares.set}), ...tested,
    text(-0.7, 1.4, "end", "word 0"), text(-0.7, 7.9, "end", "word 7"),
    text(0, -0.8, "start", "bit 0"), text(32, -0.8, "middle", `filter block ${number(index)}`), text(64, -0.8, "end", "bit 63"));
}
