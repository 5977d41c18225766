// Lookups that the page runs itself. They follow internal/read as far as the filters
// go, and a test holds them to Explain. Besides its outcomes, a step may have these.

const mustRead = "maybe", unfiltered = "no filter", unknown = "not on this page", empty = "empty";

// Unknown is thrown by a comparison that needs more of a key than the page holds.
class Unknown extends Error {}

// isBelow reports whether bytes come before a stored key. A null index is no bound.
function isBelow(bytes, index) {
  if (index === null) return true;
  const key = storedKey(index);
  if (key.cut && bytes.length > key.bytes.length && bytes.startsWith(key.bytes)) throw new Unknown();
  return bytes < key.bytes || bytes === key.bytes && Boolean(key.cut);
}

// tableFrom returns a level's first table that ends after bytes, if there is one.
const tableFrom = (tables, bytes) => tables[firstIndex(tables.length, i => isBelow(bytes, tables[i].bounds[1]))];

function askFilter(filter, hash) {
  if (!filter || filter.stale) return {outcome: unfiltered};
  const probed = probe(filter, hash);
  if (!probed) return {outcome: unknown};
  return {...probed, outcome: probed.filter.set.includes(false) ? "rejected" : mustRead};
}

function askForKey(tables, key, hash) {
  const table = tableFrom(tables, key);
  if (!table || isBelow(key, table.bounds[0])) return {outcome: "out of range"};
  const step = {table: table.name, ...(table.entries ? askFilter(table.filter, hash) : {outcome: "out of range"})};
  if (!needsStore(step)) {
    const ranges = table.ranges ?? [];
    if (ranges.some(([start, end]) => !isBelow(key, start) && isBelow(key, end))) step.outcome = "range deleted";
    else if (ranges.length < table.rangeCount) step.outcome = unknown;
  }
  return step;
}

// ruleOf returns the part of a key that the store's rule takes, or null.
function ruleOf(bytes) {
  const {N, Delimited, Delim} = page.rule, delim = String.fromCharCode(Delim);
  if (!N || bytes.length < N) return null;
  if (!Delimited) return bytes.slice(0, N);
  const parts = bytes.split(delim);
  return parts.length > N ? parts.slice(0, N).join(delim) + delim : null;
}

// startsWith reports whether a stored key does.
function startsWith(index, prefix) {
  const key = storedKey(index);
  if (key.cut && prefix.length > key.bytes.length && prefix.startsWith(key.bytes)) throw new Unknown();
  return key.bytes.startsWith(prefix);
}

// straddles reports whether a prefix's keys may lie in two tables of one level. No filter is asked then.
function straddles(prefix) {
  return page.levels.some(({tables}) => {
    const next = Math.max(1, firstIndex(tables.length, i => isBelow(prefix, tables[i].bounds[0])));
    return next < tables.length && startsWith(tables[next].bounds[0], prefix);
  });
}

function askForPrefix(tables, prefix, hash) {
  const table = tableFrom(tables, prefix);
  if (!table || isBelow(prefix, table.bounds[0]) && !startsWith(table.bounds[0], prefix)) return {outcome: "out of range"};
  const filtered = hash !== null && !straddles(ruleOf(prefix));
  return {table: table.name, ...askFilter(filtered ? table.prefixFilter : null, hash)};
}

const needsStore = step => [mustRead, unfiltered, unknown].includes(step.outcome);

// storedForm makes a key as the command does for this store. It returns null where
// that takes Unicode's tables or escapes.
function storedForm(bytes, isPrefix) {
  const {fold, trim, fields} = page.recipe, partCount = Math.max(fields?.length ?? 1, 1);
  if (!fold && (isPrefix || !trim && partCount === 1)) return bytes;
  const parts = isPrefix ? [bytes] : bytes.split("\t");
  if (/[^\t -~]|\\/.test(bytes) || !isPrefix && parts.length !== partCount) return null;
  const key = parts.map(part => trim && !isPrefix ? part.trim() : part).join("\t");
  return fold ? key.toLowerCase() : key;
}

// search returns a lookup like those that come with the page. Its found is null if only the store can tell.
function search(typed, isPrefix) {
  const key = storedForm(typed, isPrefix);
  if (key === null) return {key: btoa(typed), isPrefix, found: null, steps: []};
  const hashed = isPrefix ? ruleOf(key) : key, hash = hashed === null ? null : hashOf(hashed);
  const steps = [{run: "memtable", outcome: page.stats.memtables ? unknown : empty}];
  for (const [i, {tables}] of page.levels.entries()) {
    try {
      steps.push({run: `level ${i}`, ...(isPrefix ? askForPrefix : askForKey)(tables, key, hash)});
    } catch (error) {
      if (!(error instanceof Unknown)) throw error;
      steps.push({run: `level ${i}`, outcome: unknown});
    }
    if (steps.at(-1).outcome === "range deleted") break;
  }
  return {key: btoa(key), isPrefix, hash: hash?.toString(16).padStart(16, "0"), steps, blockReads: 0, found: steps.some(needsStore) ? null : false};
}

// commandFor returns the command that explains a lookup in the store itself.
function commandFor(bytes, isPrefix) {
  const dir = (toText(fromBase64(page.dir)) ?? "DIR").replace(/^-/, "./-"), text = toText(bytes);
  const inHex = page.hex || text === null || /^-|\\/.test(text);
  return ["winnow", "explain", dir, ...(inHex ? ["--hex"] : []), ...(isPrefix ? ["--prefix"] : []), inHex ? toHex(bytes) : text].map(shellWord).join(" ");
}
