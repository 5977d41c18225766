"use strict";
// Elements, numbers and bytes as text. Bytes are held as strings of one character
// for each, so that < compares them in the store's order.

const byId = id => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);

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

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function grid(headings, rows) {
  const row = (tag, cells) => el("tr", {}, ...cells.map(cell => el(tag, {}, cell)));
  return el("table", {}, row("th", headings), ...rows.map(cells => row("td", cells)));
}

const fromBase64 = text => atob(text ?? "");
const fromText = text => Array.from(new TextEncoder().encode(text), c => String.fromCharCode(c)).join("");
const fromHex = text => text.replace(/../g, pair => String.fromCharCode(parseInt(pair, 16)));
const toHex = bytes => bytes.replace(/[^]/g, c => c.charCodeAt(0).toString(16).padStart(2, "0"));

// toText returns null unless the bytes are UTF-8 that can be seen and typed.
function toText(bytes) {
  const text = new TextDecoder("utf-8", {ignoreBOM: true}).decode(Uint8Array.from(bytes, c => c.charCodeAt(0)));
  return /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]*$/u.test(text) && !text.includes("\ufffd") ? text : null;
}

// toEscaped shows any bytes on one line, and distinct ones distinctly.
function toEscaped(bytes) {
  return bytes.replace(/\\|[\xc2-\xf4][\x80-\xbf]{1,3}|[^ -~]/g,
    char => char === "\\" ? "\\\\" : toText(char) ?? toHex(char).replace(/../g, "\\x$&"));
}

// shellWord quotes text for a POSIX shell.
const shellWord = text => /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
