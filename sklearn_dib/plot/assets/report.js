"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const HINT = "Columns run in the same order as rows. Point, tap or use the arrow keys to read a square.";

// Users' text reaches the page through textContent only.
function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Only a very long word may break, as in markup.py.
const addName = (parent, text) => add(parent, "bdi", /\S{15}/.test(text) ? { class: "long" } : {}, text);

function addRow(parent, tag, texts) {
  const row = add(parent, "tr");
  return texts.map((text) => addName(add(row, tag), text).parentNode);
}

// Makes a change that moves what lies above a control, and keeps the control where it is on screen.
function inPlace(control, change) {
  const before = control.getBoundingClientRect().top;
  change();
  window.scrollBy(0, control.getBoundingClientRect().top - before);
}

function drawAllocation(stop) {
  const rows = stop.cards.map(({ feature, bits }) => ({ ...data.features[feature], bits }));
  if (stop.otherBits || !rows.length) rows.push({ name: rows.length ? "all others" : "all columns", bits: stop.otherBits });
  const longest = Math.max(1, ...rows.map((row) => row.bits));
  byId("allocation").replaceChildren();
  for (const { name, bits, doubtful } of rows) {
    const track = add(addRow(byId("allocation"), "td", [name, "", bits.toFixed(2)])[1], "span", { class: "track" });
    add(track, "i", { class: doubtful ? "bar unproven" : "bar" }).style.width = `${(100 * bits) / longest}%`;
  }
}

function drawMatrix(node, card, values) {
  const size = values.length;
  // A matrix is stored as its lower triangle, one character an entry.
  function entry(row, column) {
    const [low, high] = [card.order[row], card.order[column]].sort((a, b) => a - b);
    return (card.matrix.charCodeAt((high * (high + 1)) / 2 + low) - 93) / 31;
  }

  const frame = add(node, "div", { class: "matrix" });
  const labels = add(frame, "div", { class: "down" });
  for (const place of card.order) addName(labels, values[place]);
  const canvas = add(frame, "canvas", { width: size, height: size, tabindex: 0, role: "img", "aria-label": HINT });
  const image = new ImageData(size, size);
  for (let cell = 0; cell < size * size; cell++) {
    const alike = entry(Math.floor(cell / size), cell % size);
    image.data.set([...[8, 69, 148].map((dark) => 255 + (dark - 255) * alike), 255], 4 * cell);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);

  const readout = add(node, "p", { class: "note readout", role: "status" }, HINT);
  let at = [0, 0];
  function read(...place) {
    at = place.map((index) => Math.max(0, Math.min(size - 1, Math.floor(index))));
    const [first, second] = at.map((index) => values[card.order[index]]);
    readout.textContent = `${first} and ${second}: ${Math.round(100 * entry(...at))}% alike`;
  }
  for (const kind of ["pointermove", "pointerdown"]) {
    canvas.addEventListener(kind, (event) => read((size * event.offsetY) / canvas.clientHeight, (size * event.offsetX) / canvas.clientWidth));
  }
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    read(at[0] + step[0], at[1] + step[1]);
  });
}

function drawCards(stop, outcome) {
  const list = byId("cards");
  list.replaceChildren();
  for (const card of stop.cards) {
    const { name, values, rest, doubtful } = data.features[card.feature];
    const node = add(list, "div", { class: "card", "data-name": name });
    const title = add(node, "h4");
    addName(title, name);
    add(title, "small", {}, ` ${card.bits.toFixed(2)} bits${doubtful ? ", could be chance" : ""}`);
    drawMatrix(node, card, values);
    const table = add(node, "table", { class: "figures" });
    addRow(add(table, "thead"), "th", ["Values treated alike", data.share, data.outcomes[outcome]]);
    const body = add(table, "tbody");
    for (const [label, share, ...seen] of card.clusters) addRow(body, "td", [label, share, seen[outcome]]);
    if (rest) add(node, "p", { class: "note" }, rest);
  }
  const drawn = new Set(stop.cards.map((card) => card.feature));
  data.features.forEach(({ name, given }, place) => {
    if (drawn.has(place)) return;
    let why = "it gets almost none of this budget's bits";
    if (stop.crowdedOut.includes(place)) why = `only the ${drawn.size} columns with the most bits have one`;
    if (given) why = "it is always included in full, outside the budget";
    add(list, "p", { class: "reason", "data-name": name }, `${name} has no square: ${why}.`);
  });
}

// Shows the first few children of a list, all of them, or those that a search finds.
function wireFinder(finder) {
  const [search, button, status] = finder.children;
  const list = byId(finder.dataset.for);
  const first = Number(list.dataset.first);
  let all = false;

  function refresh() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (item) => Boolean(wanted) && item.dataset.name.toLowerCase().includes(wanted);
    const items = [...list.querySelectorAll(":scope > :not(.reason)")];
    const reasons = [...list.querySelectorAll(".reason")];
    items.forEach((item, place) => item.classList.toggle("tucked", wanted ? !matches(item) : !all && place >= first));
    for (const reason of reasons) reason.classList.toggle("found", matches(reason));
    finder.hidden = items.length + reasons.length <= first && !wanted;
    button.hidden = items.length <= first;
    button.textContent = all ? `Show the first ${first}` : `Show all ${items.length}`;
    const count = items.filter((item) => !item.classList.contains("tucked")).length;
    const unknown = wanted && !count && !reasons.some(matches);
    status.textContent = unknown ? "No listed column has such a name." : count < items.length ? `${count} of ${items.length} shown` : "";
  }

  search.addEventListener("input", () => inPlace(finder, refresh));
  button.addEventListener("click", () => {
    [all, search.value] = [!all, ""];
    // New items appear where the button was. When they go, the reader stays at the button.
    if (all) refresh();
    else inPlace(finder, refresh);
  });
  return refresh;
}

const refreshers = [...document.querySelectorAll(".finder")].map(wireFinder);
const slider = byId("budget");
const choosers = [...document.querySelectorAll(".chooser select")];

function update(chosen = choosers[0]?.selectedIndex ?? 0) {
  if (slider) {
    const stop = data.stops[slider.valueAsNumber];
    byId("summary").textContent = stop.summary;
    slider.setAttribute("aria-valuetext", stop.summary);
    byId("marker").setAttribute("cx", stop.marker[0]);
    byId("marker").setAttribute("cy", stop.marker[1]);
    drawAllocation(stop);
    drawCards(stop, chosen);
  }
  for (const chooser of choosers) chooser.selectedIndex = chosen;
  for (const groups of document.querySelectorAll(".outcomes")) {
    [...groups.children].forEach((group, place) => (group.hidden = place !== chosen));
  }
  refreshers.forEach((refresh) => refresh());
}

if (slider) [slider.max, slider.value] = [data.stops.length - 1, data.start];
for (const node of document.querySelectorAll(".scripted, .chooser")) node.hidden = false;
slider?.addEventListener("input", () => update());
for (const chooser of choosers) chooser.addEventListener("input", () => inPlace(chooser, () => update(chooser.selectedIndex)));
// A browser may restore what was typed, or the slider, after the script has run.
window.addEventListener("pageshow", (event) => (event.persisted || performance.getEntriesByType("navigation")[0]?.type !== "navigate") && setTimeout(() => update()));
update();
