// The stored keys that the page holds, and how a key is shown. A key is {bytes, cut},
// where cut says that the page lacks its end.

// storedKey rebuilds a key from the list, where each leaves out what it shares with the last.
function storedKey(index) {
  const listed = page.keys[index];
  if (listed.bytes === undefined) {
    let bytes = fromBase64(listed.rest);
    for (let i = index - 1, missing = listed.shared; missing > 0; i--) {
      const {shared, rest} = page.keys[i];
      if (shared < missing) {
        bytes = fromBase64(rest).slice(0, missing - shared) + bytes;
        missing = shared;
      }
    }
    listed.bytes = bytes;
  }
  return listed;
}

// firstIndex returns the least index below n that passes a test, which all later ones pass too, or n.
function firstIndex(n, test) {
  let low = 0;
  while (low < n) {
    const middle = (low + n) >> 1;
    if (test(middle)) n = middle;
    else low = middle + 1;
  }
  return low;
}

// placeOf returns where bytes fall on the map, from 0 to 1.
function placeOf(bytes) {
  const above = firstIndex(page.keys?.length ?? 0, i => storedKey(i).bytes > bytes);
  const from = page.keys?.[above - 1], to = page.keys?.[above];
  return from && to ? (from.at + to.at) / 2 : from?.at ?? 0;
}

function sharedLength(a, b) {
  let n = 0;
  while (n < a.length && a[n] === b[n]) n++;
  return n;
}

// shorten shows about width characters of a key: those in which it differs from its neighbours.
function shorten({bytes, cut}, neighbours, width) {
  const room = page.hex ? width >> 1 : width, lead = room >> 2;
  const differences = neighbours.filter(other => other && other.bytes !== bytes).map(other => sharedLength(bytes, other.bytes));
  const [first, last] = differences.length ? [Math.min(...differences), Math.max(...differences)] : [0, 0];
  const start = Math.max(0, Math.min(first - lead, bytes.length - room));
  let spans = [[start, start + room]];
  if (last >= start + room) spans = [[start, Math.min(first + lead, last - lead)], [last - lead, last + lead]];

  const inCharacter = i => !page.hex && /[\x80-\xbf]/.test(bytes[i] ?? "");
  const boundary = i => [i, i + 1, i + 2, i + 3].find(j => !inCharacter(j)) ?? i;
  const spell = ([from, to]) => (page.hex ? toHex : toEscaped)(bytes.slice(from && boundary(from), boundary(to)));
  const more = cut || boundary(spans.at(-1)[1]) < bytes.length;
  return (start ? "…" : "") + spans.map(spell).join("…") + (more ? "…" : "") || "(empty)";
}

// keyButton shows a key shortened, and on a click whole.
function keyButton(key, neighbours, width) {
  return el("button", {className: "key", title: "Show the whole key", onclick: () => openKey(key)}, shorten(key, neighbours, width));
}

// keyButtons shows keys that are in order.
function keyButtons(keys, width) {
  return keys.map((key, i) => {
    const other = step => { // the nearest that differs
      let j = i + step;
      while (keys[j]?.bytes === key.bytes) j += step;
      return keys[j];
    };
    return keyButton(key, [other(-1), other(1)], width);
  });
}

function openKey({bytes, cut}) {
  const text = toText(bytes);
  byId("key-title").textContent = cut ? `The first ${count(bytes.length, "byte")} of a longer key` : `A key of ${count(bytes.length, "byte")}`;
  byId("key-text-label").textContent = text === null ? "As text, with escapes. To use the key, copy its hexadecimal." : "As text";
  byId("key-text").value = text ?? toEscaped(bytes);
  byId("key-hex").value = toHex(bytes);
  byId("key").showModal();
  const field = byId(page.hex || text === null ? "key-hex" : "key-text");
  field.focus();
  field.select();
}
