"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const HINT = "Point, tap or use the arrow keys to read a square.";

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
  const rows = stop.cards.map(({ bits }, place) => ({ ...data.features[place], bits }));
  if (data.stops.some((each) => each.otherBits > 0.005)) rows.push({ name: "all others", bits: stop.otherBits });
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

function drawCard(node, card, { name, values, rest, doubtful }) {
  node.replaceChildren();
  const title = add(node, "h4");
  addName(title, name);
  add(title, "small", {}, ` ${card.bits.toFixed(2)} bits${doubtful ? ", could be chance" : ""}`);
  if (values.length) drawMatrix(node, card, values);
  const table = add(node, "table", { class: "figures" });
  addRow(add(table, "thead"), "th", data.head);
  const body = add(table, "tbody");
  for (const cluster of card.clusters) addRow(body, "td", cluster);
  if (rest) add(node, "p", { class: "note" }, rest);
}

function wireSlider(slider) {
  const cards = data.features.map(({ searched }) => add(byId("cards"), "div", { class: "card", "data-name": searched }));
  function update() {
    const stop = data.stops[slider.valueAsNumber];
    byId("summary").textContent = stop.summary;
    slider.setAttribute("aria-valuetext", stop.summary);
    byId("marker").setAttribute("cx", stop.marker[0]);
    byId("marker").setAttribute("cy", stop.marker[1]);
    drawAllocation(stop);
    cards.forEach((node, place) => drawCard(node, stop.cards[place], data.features[place]));
  }

  [slider.max, slider.value] = [data.stops.length - 1, data.start];
  // The cards change in height, so the one in the middle of the screen is held still.
  const isRead = (node) => node.getBoundingClientRect().bottom > innerHeight / 2 && node.getBoundingClientRect().top < innerHeight;
  slider.addEventListener("input", () => inPlace(cards.find(isRead) ?? slider, update));
  // A browser may restore the slider after the script has run.
  window.addEventListener("pageshow", () => setTimeout(update));
  update();
}

// Shows the first few children of a list, all of them, or those that a search finds.
function wireFinder(finder) {
  const [search, button, status] = finder.children;
  const list = byId(finder.dataset.for);
  const [items, first] = [[...list.children], Number(list.dataset.first)];
  let all = false;

  function refresh() {
    const wanted = search.value.trim().toLowerCase();
    const isShown = (item, place) => (wanted ? item.dataset.name.toLowerCase().includes(wanted) : all || place < first || item.dataset.asked);
    items.forEach((item, place) => item.classList.toggle("tucked", !isShown(item, place)));
    finder.hidden = items.length <= first;
    button.textContent = all ? "Show fewer" : `Show all ${items.length}`;
    status.textContent = `${items.filter(isShown).length} of ${items.length} shown`;
  }

  search.addEventListener("input", () => inPlace(finder, refresh));
  button.addEventListener("click", () => {
    [all, search.value] = [!all, ""];
    // New items appear where the button was. When they go, the reader stays at the button.
    if (all) refresh();
    else inPlace(finder, refresh);
  });
  list.addEventListener("ask", ({ target }) => {
    [target.dataset.asked, search.value] = [true, ""];
    refresh();
    target.scrollIntoView();
  }, true);
  window.addEventListener("pageshow", () => setTimeout(refresh));
  refresh();
}

if (data) wireSlider(byId("budget"));
for (const node of document.querySelectorAll(".scripted")) node.hidden = false;
document.querySelectorAll(".finder").forEach(wireFinder);
// A column's name leads to its card. A link would leave the page when a notebook frames it.
for (const card of byId("effects")?.children ?? []) {
  const cell = [...byId("features").children].find((row) => row.dataset.name === card.dataset.name).firstChild;
  const button = add(cell, "button", { type: "button", title: "Show its values" });
  button.append(cell.firstChild);
  button.addEventListener("click", () => card.dispatchEvent(new Event("ask")));
}
