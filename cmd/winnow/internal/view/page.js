// The summary, the lookups and the rates.

function drawSummary() {
  const s = page.stats, logged = s.memtable_entries ? ` The memtable holds another ${entries(s.memtable_entries)}.` : "";
  const apart = s.value_files ? ` Large values take ${size(s.value_bytes)} more, in ${count(s.value_files, "value file")}.` : "";
  byId("summary").append(
    `${entries(s.entries)} in ${count(s.tables, "table")} on ${count(page.levels.length, "level")}: ` +
    `${size(s.table_bytes)}, of which ${size(s.filter_bytes)} are filters of keys.${apart}${logged} Amplification: ` +
    `read ${s.read_amplification}, write ${s.write_amplification.toFixed(2)}, space ${s.space_amplification.toFixed(2)}.`);
  const {N, Delimited, Delim} = page.rule;
  if (N) {
    const meaning = Delimited ? `a key up to and including ${N > 1 ? `occurrence ${N} of` : "its first"} "${toEscaped(String.fromCharCode(Delim))}"` : `a key's first ${count(N, "byte")}`;
    byId("rule").append("The prefix rule is ", code(s.prefix_rule), `, so a prefix is ${meaning}. ` +
      `${number(s.prefix_filter_tables)} of the ${count(s.tables, "table")} can be asked by it; filters of prefixes take ${size(s.prefix_filter_bytes)}.`);
  }
}

const meanings = {
  "out of range": "No table of this level has keys that reach so far.",
  "range deleted": "A range tombstone hides it.",
  "deleted": "The entry is a tombstone.",
  "expired": "The entry has expired.",
  [mustRead]: "The store would read a data block to be sure.",
  [unfiltered]: "No filter can rule it out, so the store would read a data block.",
  [unknown]: "The page holds too little of this run to say.",
  [empty]: "It holds nothing.",
};

function explainStep({outcome, filter, block, value}) {
  const parts = [];
  if (filter) {
    const word = filter.set.indexOf(false);
    parts.push(`Filter block ${number(filter.line)} of ${number(filter.lines)}: ` +
      (word < 0 ? "all 8 bits are set." : `bit ${filter.bits[word]} of word ${word} is clear.`));
  }
  if (block) parts.push(`Read block ${number(block.index)} (${size(block.bytes)})${["false positive", "absent"].includes(outcome) ? " in vain" : ""}.`);
  if (value) parts.push(`Read the value (${size(value.bytes)}) from ${value.file}.`);
  return [...parts, meanings[outcome] ?? ""].join(" ");
}

function drawStep(step) {
  const row = el("div", {className: "step"},
    el("div", {}, `${step.run}: `, el("strong", {}, step.outcome), step.table ? el("small", {}, code(step.table)) : "", el("small", {}, explainStep(step))),
    step.line ? drawLine(fromBase64(step.line), step.filter.line, step.filter) : "");
  row.dataset.outcome = step.outcome;
  return row;
}

function describeHash({key, isPrefix, hash, steps}) {
  const bytes = fromBase64(key), shown = keyButton({bytes}, [{bytes: bytes.slice(0, -1)}], 48); // keys tend to differ at their ends
  const subject = [isPrefix ? "Prefix " : "Key ", shown];
  if (!steps.length) return [...subject, " is folded, trimmed or divided before it is stored, in a way that this page cannot repeat."];
  if (!hash) return [...subject, page.rule.N ? " is too short for the rule, so no filter covers it." : ": the store has no prefix rule, so no filter covers it."];
  return [...subject, isPrefix && ruleOf(bytes) !== bytes ? ", cut to the rule," : "", " hashes to ", code(hash), "."];
}

function describeAnswer({key, isPrefix, found, blockReads}) {
  if (found !== null) return [el("p", {}, el("b", {}, `${found ? "Found" : "Not found"}, after ${count(blockReads, "block read")}.`))];
  return [
    el("p", {}, el("b", {}, "Only the store can say."), isPrefix ? "" : " It stops at the first run that has the key.", " To finish the lookup, run:"),
    el("p", {}, el("code", {id: "command"}, commandFor(fromBase64(key), isPrefix))),
  ];
}

// showLookup shows a lookup. tab is null for one that was typed.
function showLookup(lookup, tab) {
  for (const other of byId("lookup-tabs").children) other.ariaPressed = other === tab;
  byId("lookup").replaceChildren(el("p", {}, ...describeHash(lookup)), ...lookup.steps.map(drawStep), ...describeAnswer(lookup));
  markLookup(lookup);
}

function lookUpTyped(event) {
  event.preventDefault();
  const box = byId("typed"), inHex = byId("typed-hex").checked;
  if (inHex && !/^([\da-f]{2})*$/i.test(box.value)) {
    byId("lookup").replaceChildren(el("p", {}, "Hexadecimal has two digits for each byte, from 0 to 9 and a to f."));
    return;
  }
  showLookup(search((inHex ? fromHex : fromText)(box.value), byId("typed-prefix").checked), null);
}

function drawLookups() {
  const lookups = page.lookups ?? [], named = lookups.filter(lookup => !lookup.title).map(lookup => ({bytes: fromBase64(lookup.key)}));
  for (const [i, lookup] of lookups.entries()) {
    const label = lookup.title ? [lookup.title] : [lookup.isPrefix ? "Prefix " : "", code(shorten(named[i], named, 24))];
    const tab = el("button", {onclick: () => showLookup(lookup, tab)}, ...label);
    byId("lookup-tabs").append(tab);
  }
  byId("typed-hex").checked = page.hex;
  byId("ask").onsubmit = lookUpTyped;
  byId("lookup-tabs").firstChild?.click();
}

function drawRates() {
  const s = page.stats, measured = level => level.asked ? level.passed / level.asked : 0;
  const rows = page.levels.map((level, i) => [`${i}`, number(s.levels[i].entries), s.levels[i].bits_per_key.toFixed(1),
    percent(s.levels[i].predicted_rate), level.asked ? percent(measured(level)) : "not reached"]);
  rows.push(["all", number(s.entries), (8 * s.filter_bytes / Math.max(s.entries, 1)).toFixed(1), "", ""]);
  const readsPerMiss = page.levels.reduce((sum, level) => sum + measured(level), 0);
  const reads = page.levels.reduce((sum, level) => sum + level.passed, 0);
  byId("rates").append(el("div", {className: "wide"}, grid(["level", "entries", "bits per key", "predicted", "measured"], rows)),
    el("p", {}, `Block reads per miss: ${s.predicted_reads_per_miss.toFixed(4)} predicted, ${readsPerMiss.toFixed(4)} measured.`),
    note(`Measured by looking up ${count(page.misses, "absent key")}, each just after a stored one. Together they cost ${count(reads, "block read")}.`),
    note("A level's rate counts the keys that fall within its tables. The rates add up to the blocks that a miss reads if it falls within every level."));
}

drawSummary();
drawMap();
drawLookups();
drawRates();
