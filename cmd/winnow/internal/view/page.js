"use strict";

const byId = id => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);
const color = name => getComputedStyle(document.documentElement).getPropertyValue(name);
const tableButtons = new Map();

// el is the only way that text enters the page, and append never parses it.
function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const code = text => el("code", {}, text);
const note = (...text) => el("p", {className: "note"}, ...text);
const number = n => n.toLocaleString("en-US");
const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;
const entries = n => count(n, "entry", "entries");
const percent = share => `${(100 * share).toFixed(3)}%`;
const decode = base64 => Uint8Array.from(atob(base64 ?? ""), c => c.charCodeAt(0));

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function grid(headings, rows) {
  const row = (tag, cells) => el("tr", {}, ...cells.map(cell => el(tag, {}, cell)));
  return el("table", {}, row("th", headings), ...rows.map(cells => row("td", cells)));
}

// drawLine draws a filter's line, a word to a row, and marks the bits that a probe tested.
function drawLine(bytes, cell, probe) {
  const scale = 2, canvas = el("canvas", {width: 64 * cell * scale, height: 8 * cell * scale});
  canvas.style.width = `${64 * cell}px`;
  const pen = canvas.getContext("2d");
  pen.scale(cell * scale, cell * scale);
  const [unset, set] = [color("--unset"), color(probe ? "--table" : "--bit")];
  for (let i = 0; i < 512; i++) {
    pen.fillStyle = bytes[i >> 3] >> (i & 7) & 1 ? set : unset;
    pen.fillRect(i % 64, i >> 6, 0.85, 0.85);
  }
  probe?.bits.forEach((bit, word) => {
    pen.fillStyle = color(probe.set[word] ? "--ink" : "--no");
    pen.fillRect(bit - 0.2, word - 0.2, 1.25, 1.25);
    if (!probe.set[word]) pen.clearRect(bit + 0.1, word + 0.1, 0.65, 0.65);
  });
  return canvas;
}

function drawSummary() {
  const s = page.stats, logged = s.memtable_entries ? ` The memtable holds another ${entries(s.memtable_entries)}.` : "";
  byId("summary").append(
    `${entries(s.entries)} in ${count(s.tables, "table")} on ${count(page.levels.length, "level")}: ` +
    `${size(s.table_bytes)}, of which ${size(s.filter_bytes)} are filters.${logged} Amplification: ` +
    `read ${s.read_amplification}, write ${s.write_amplification.toFixed(2)}, space ${s.space_amplification.toFixed(2)}.`);
}

function drawLevels() {
  page.levels.forEach((level, i) => {
    byId("level-names").append(el("div", {}, el("b", {}, `Level ${i} `), el("small", {}, count(level.tables.length, "table"))));
    const row = el("div", {className: level.tables.length > 150 ? "level crowded" : "level"});
    for (const table of level.tables) {
      const title = `${table.name}: ${entries(table.entries)} from ${table.first}`;
      const button = el("button", {title, ariaLabel: title, onclick: () => openTable(table, i)});
      button.style.left = `min(${100 * table.from}%, 100% - 2px)`;
      button.style.width = `${100 * (table.to - table.from)}%`;
      tableButtons.set(table.name, button);
      row.append(button);
    }
    byId("levels").append(row);
  });
  byId("levels").append(page.levels.length ? el("div", {id: "needle"}) : note("The store has no tables yet."),
    el("div", {className: "axis"}, ...(page.axis ?? []).map(code)));
  byId("zoom").oninput = event => {
    const scroller = byId("scroller"), middle = (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth;
    byId("levels").style.width = `${100 * 2 ** event.target.value}%`;
    scroller.scrollLeft = middle * scroller.scrollWidth - scroller.clientWidth / 2;
  };
}

function closeTable() {
  document.querySelector(".open")?.classList.remove("open");
  byId("table").hidden = true;
}

function openTable(table, level) {
  closeTable();
  tableButtons.get(table.name).classList.add("open");
  const blocks = table.blocks ?? [], bits = decode(table.lines), shown = bits.length / 64;
  const blockList = el("div", {},
    el("h3", {}, count(table.blockCount, "block"), blocks.length < table.blockCount ? `, of which ${blocks.length} are listed` : ""),
    el("div", {className: "scroll"}, grid(["block", "offset", "entries", "key bytes", "value bytes", "first key", "last key"],
      blocks.map(b => [...[b.index, b.offset, b.entries, b.keyBytes, b.valueBytes].map(number), code(b.first), code(b.last)]))));
  const filter = el("div", {}, el("h3", {}, "No filter"));
  if (table.lineCount) {
    filter.replaceChildren(
      el("h3", {}, `A filter of ${count(table.lineCount, "line")}`, shown < table.lineCount ? `, of which the first ${shown} are drawn` : ""),
      note(`${(512 * table.lineCount / Math.max(table.entries, 1)).toFixed(1)} bits a key; predicted to pass ${percent(table.predicted)} of absent keys.`),
      el("div", {className: "scroll lines"}, ...Array.from({length: shown}, (_, i) => drawLine(bits.subarray(64 * i), 3))));
  }
  byId("table").replaceChildren(
    el("div", {className: "heading"}, el("h2", {}, table.name),
      el("p", {}, `Level ${level}, ${size(table.bytes)}: ${entries(table.entries)}, ${count(table.tombstones, "tombstone")}, ` +
        `${count(table.ranges, "deleted range")}; from `, code(table.first), ...(table.end ? [" up to ", code(table.end)] : [" on"])),
      el("button", {onclick: closeTable}, "Close")),
    el("div", {className: "pair"}, blockList, filter));
  byId("table").hidden = false;
}

function explainStep({outcome, filter, block}) {
  const parts = [];
  if (outcome === "out of range") parts.push("No table here spans the key.");
  if (filter) {
    const word = filter.set.indexOf(false);
    parts.push(`Line ${number(filter.line)} of ${number(filter.lines)}: ` +
      (word < 0 ? "all 8 bits are set." : `bit ${filter.bits[word]} of word ${word} is clear.`));
  }
  if (block) parts.push(`Read block ${number(block.index)} (${size(block.bytes)})${["false positive", "absent"].includes(outcome) ? " in vain" : ""}.`);
  return parts.join(" ");
}

function showLookup(lookup, tab) {
  for (const other of byId("lookup-tabs").children) other.ariaPressed = other === tab;
  for (const marked of byId("levels").querySelectorAll("[data-outcome]")) delete marked.dataset.outcome;
  if (byId("needle")) byId("needle").style.left = `min(${100 * lookup.at}%, 100% - 2px)`;
  const steps = (lookup.steps ?? []).map(step => {
    const row = el("div", {className: "step"},
      el("div", {}, `${step.run}: `, el("strong", {}, step.outcome), el("small", {}, explainStep(step))),
      step.line ? drawLine(decode(step.line), 5, step.filter) : "");
    row.dataset.outcome = step.outcome;
    if (step.table) tableButtons.get(step.table).dataset.outcome = step.outcome;
    return row;
  });
  byId("lookup").replaceChildren(
    el("p", {}, "Key ", code(`"${lookup.key}"`), " hashes to ", code(lookup.hash), "."), ...steps,
    el("p", {}, el("b", {}, `${lookup.found ? "Found" : "Not found"}, after ${count(lookup.blockReads, "block read")}.`)),
    note("Each grid is the one line of a filter that the key tested. Dark squares are its bits that were set; hollow ones were clear."));
}

function drawLookups() {
  for (const lookup of page.lookups ?? []) {
    const tab = el("button", {onclick: () => showLookup(lookup, tab)}, lookup.title === "Your key" ? code(`"${lookup.key}"`) : lookup.title);
    byId("lookup-tabs").append(tab);
  }
  byId("lookup-tabs").firstChild?.click();
}

function drawRates() {
  const s = page.stats, measured = level => level.asked ? level.passed / level.asked : 0;
  const rows = page.levels.map((level, i) => [`${i}`, number(s.levels[i].entries), s.levels[i].bits_per_key.toFixed(1),
    percent(s.levels[i].predicted_rate), level.asked ? percent(measured(level)) : "not reached"]);
  rows.push(["all", number(s.entries), (8 * s.filter_bytes / Math.max(s.entries, 1)).toFixed(1), "", ""]);
  const readsPerMiss = page.levels.reduce((sum, level) => sum + measured(level), 0);
  const reads = page.levels.reduce((sum, level) => sum + level.passed, 0);
  byId("rates").append(grid(["level", "entries", "bits a key", "predicted", "measured"], rows),
    el("p", {}, `Block reads per miss: ${s.predicted_reads_per_miss.toFixed(4)} predicted, ${readsPerMiss.toFixed(4)} measured.`),
    note(`Measured by looking up ${count(page.misses, "absent key")}, each just after a stored one. Together they cost ${count(reads, "block read")}.`),
    note("A level's rate counts the keys that fall within its tables. The rates add up to the blocks that a miss reads if it falls within every level."));
}

drawSummary();
drawLevels();
drawLookups();
drawRates();
