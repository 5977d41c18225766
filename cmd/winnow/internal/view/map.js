// The map of levels and tables. It is one stop for the Tab key, and the arrows move within it.

const tableButtons = new Map();
const rows = []; // of each level's buttons
let tabStop, needleAt = 0;

const spanOf = ({bounds: [start, end]}) => [page.keys[start].at, end === null ? 1 : page.keys[end].at];
const leftAt = share => `min(${100 * share}%, 100% - 2px)`;

function setTabStop(button) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = button;
  tabStop.tabIndex = 0;
}

// moveFocus moves from table i of a level.
function moveFocus(event, level, i) {
  const [from, to] = spanOf(page.levels[level].tables[i]);
  const across = other => {
    const tables = page.levels[other]?.tables;
    return tables && rows[other][firstIndex(tables.length - 1, j => spanOf(tables[j])[1] > (from + to) / 2)];
  };
  const row = rows[level];
  const targets = {ArrowLeft: row[i - 1], ArrowRight: row[i + 1], Home: row[0], End: row.at(-1), ArrowUp: across(level - 1), ArrowDown: across(level + 1)};
  if (event.key in targets && !event.altKey) {
    event.preventDefault();
    targets[event.key]?.focus();
  }
}

function drawTable(table, level, i) {
  const title = `${table.name}: level ${level}, ${entries(table.entries)}`, [from, to] = spanOf(table);
  const button = el("button", {
    title, ariaLabel: title, tabIndex: -1,
    onclick: () => openTable(table, level), onfocus: () => setTabStop(button), onkeydown: event => moveFocus(event, level, i),
  });
  Object.assign(button.style, {left: leftAt(from), width: `${100 * (to - from)}%`});
  tableButtons.set(table.name, button);
  return button;
}

// drawAxis labels as many keys as have room.
function drawAxis() {
  const labelPixels = 170, characterPixels = 8, width = byId("levels").offsetWidth, ticks = page.axis ?? [];
  const n = Math.min(ticks.length, Math.max(2, Math.floor(width / labelPixels)));
  const chosen = Array.from({length: n}, (_, i) => Math.floor(i * ticks.length / n));
  const characters = Math.max(8, Math.floor(width / n / characterPixels) - 3);
  byId("axis").replaceChildren(...keyButtons(chosen.map(i => storedKey(ticks[i])), characters).map((label, i) => {
    label.tabIndex = -1;
    Object.assign(label.style, {left: leftAt(chosen[i] / ticks.length), maxWidth: `${100 / n}%`});
    return label;
  }));
}

function centreOn(share) {
  const scroller = byId("scroller");
  scroller.scrollLeft = share * scroller.scrollWidth - scroller.clientWidth / 2;
}

// zoom keeps the lookup in view, unless the reader has scrolled away from it.
function zoom() {
  const {scrollLeft, clientWidth, scrollWidth} = byId("scroller");
  const middle = (scrollLeft + clientWidth / 2) / scrollWidth, showsNeedle = Math.abs(needleAt - middle) <= clientWidth / scrollWidth / 2;
  byId("levels").style.width = `${100 * 2 ** byId("zoom").value}%`;
  drawAxis();
  centreOn(showsNeedle ? needleAt : middle);
}

// markLookup colours the tables that a lookup asked, and brings them into view.
function markLookup(lookup) {
  for (const marked of byId("levels").querySelectorAll("[data-outcome]")) delete marked.dataset.outcome;
  const asked = (lookup.steps ?? []).filter(step => step.table);
  for (const step of asked) tableButtons.get(step.table).dataset.outcome = step.outcome;
  if (asked.length) setTabStop(tableButtons.get(asked[0].table));
  needleAt = placeOf(fromBase64(lookup.key));
  byId("needle").style.left = leftAt(needleAt);
  centreOn(needleAt);
}

function drawMap() {
  if (!page.levels.length) {
    byId("map").hidden = true;
    byId("map").after(note("The store has no tables yet."));
    return;
  }
  for (const [level, {tables}] of page.levels.entries()) {
    rows.push(tables.map((table, i) => drawTable(table, level, i)));
    byId("level-names").append(el("div", {}, el("b", {}, `Level ${level} `), el("small", {}, count(tables.length, "table"))));
    byId("needle").before(el("div", {className: tables.length > 150 ? "level crowded" : "level", role: "group", ariaLabel: `Level ${level}`}, ...rows[level]));
  }
  setTabStop(rows[0][0]);
  byId("zoom").oninput = zoom;
  new ResizeObserver(() => {
    drawAxis();
    centreOn(needleAt);
  }).observe(byId("scroller"));
  drawAxis();
}
