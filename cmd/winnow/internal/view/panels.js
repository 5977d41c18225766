// The panel that shows one table. It is a modal dialog, so the browser moves focus
// into it and back, and closes it on Escape.

const drawnLines = 64;

function drawBlocks(table) {
  const blocks = table.blocks ?? [];
  const keys = keyButtons(blocks.flatMap(b => [b.first, b.last]).map(storedKey), 24);
  return el("div", {},
    el("h3", {}, count(table.blockCount, "data block"), blocks.length < table.blockCount ? `, of which ${blocks.length} are listed` : ""),
    el("div", {className: "scroll"}, grid(["block", "first key", "last key", "entries", "offset", "key bytes", "value bytes"],
      blocks.map((b, i) => [number(b.index), keys[2 * i], keys[2 * i + 1], ...[b.entries, b.offset, b.keyBytes, b.valueBytes].map(number)]))));
}

function drawFilter(filter, noun, plural) {
  if (!filter) return el("h3", {}, `No filter of ${plural}`);
  const lines = Array.from({length: Math.min(filter.lineCount, drawnLines)}, (_, i) => lineOf(filter, i)).filter(Boolean);
  const bits = (8 * lineBytes * filter.lineCount / Math.max(filter.members, 1)).toFixed(1);
  return el("div", {},
    el("h3", {}, `A filter of ${plural}, in ${count(filter.lineCount, "block")}`, lines.length < filter.lineCount ? `, of which the first ${lines.length} are drawn` : ""),
    filter.rule ? note("It was made by the rule ", code(filter.rule), filter.stale ? ", which is no longer the store's, so it is not asked." : ".") : "",
    note(`It has ${bits} bits per ${noun} for ${count(filter.members, noun, plural)}, and is predicted to pass ${percent(filter.predicted)} of absent ones.`),
    el("div", {className: "scroll lines", tabIndex: 0, role: "group", ariaLabel: `Blocks of the filter of ${plural}`}, ...lines.map((line, i) => drawLine(line, i))));
}

function openTable(table, level) {
  const [start, end] = keyButtons(table.bounds.filter(index => index !== null).map(storedKey), 40);
  byId("table-title").textContent = table.name;
  byId("table-body").replaceChildren(
    el("p", {}, `Level ${level}, ${size(table.bytes)}: ${entries(table.entries)}, ${count(table.tombstones, "tombstone")} and ` +
      `${count(table.rangeCount, "range tombstone")}, from `, start, ...(end ? [" up to ", end] : [" on"]), "."),
    el("div", {className: "pair"}, drawBlocks(table), el("div", {},
      drawFilter(table.filter, "key", "keys"), table.prefixFilter || page.rule.N ? drawFilter(table.prefixFilter, "prefix", "prefixes") : "")));
  byId("table").showModal();
}
