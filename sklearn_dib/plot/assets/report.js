"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const slider = byId("budget");
const LINE = 13; // pixels for a row of a matrix that has a label
const SIDE = 200;

// Users' text reaches the page through textContent only.
function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function drawAllocation(stop) {
  const box = byId("allocation");
  box.replaceChildren();
  const rows = data.features.map((feature, place) => ({ ...feature, bits: stop.bits[place] }));
  rows.sort((first, second) => second.bits - first.bits);
  if (data.nOthers) rows.push({ name: `the other ${data.nOthers}`, bits: stop.otherBits, doubtful: true });
  const longest = Math.max(1, ...rows.map((row) => row.bits));
  const holding = rows.filter((row) => row.bits >= 0.005);
  for (const { name, bits, doubtful } of holding) {
    add(add(box, "span"), "bdi", {}, name);
    const bar = add(add(box, "span", { class: "track" }), "i", { class: doubtful ? "bar chance" : "bar" });
    bar.style.width = `${(100 * bits) / longest}%`;
    add(box, "span", {}, bits.toFixed(2));
  }
  if (!holding.length) add(box, "span", {}, "No bits at all.");
}

// Where each value's row starts. Many ordered values share a scale; any other has a whole line.
function rowEdges({ values, nOrdered }) {
  const scaled = nOrdered > 32;
  const line = Math.max(LINE, scaled ? 0 : Math.min(SIDE / values.length, 50));
  const edges = [0];
  values.forEach((_, place) => edges.push(edges.at(-1) + (scaled && place < nOrdered ? SIDE / nOrdered : line)));
  return edges;
}

function addLabels(parent, texts, edges, side, length) {
  const box = add(parent, "div", { class: side === "top" ? "down" : "along", "aria-hidden": true });
  let next = Infinity;
  for (let place = texts.length - 1; place >= 0; place--) {
    const share = (edges[place] + edges[place + 1]) / 2 / edges.at(-1);
    if ((next - share) * length < LINE - 0.5) continue;
    next = share;
    add(box, "bdi", {}, texts[place]).style[side] = `${100 * share}%`;
  }
  const size = 8 + 7 * Math.max(...texts.map((text) => text.length));
  box.style[side === "top" ? "width" : "height"] = `${size}px`;
}

// Builds a card's frame once, so that nothing moves, and gives the function that fills it.
function buildCard(node, feature) {
  const { values } = feature;
  const edges = rowEdges(feature);
  const size = Math.round(edges.at(-1));
  const texts = values.map((text) => (text.length > 16 ? `${text.slice(0, 8)}…${text.slice(-7)}` : text));
  const readout = add(node, "small", { class: "readout" });
  const frame = add(node, "div", { class: "matrix" });
  addLabels(frame, texts, edges, "top", size);
  const canvas = add(frame, "canvas", { width: size, height: size, role: "img", "aria-label": "Which values are alike" });
  canvas.style.height = `${size}px`;
  addLabels(frame, texts, edges, "left", 180);
  const list = add(node, "div", { class: "clusters", tabindex: 0, role: "group", "aria-label": "Clusters" });
  const table = add(list, "table");
  let entry, caption;

  canvas.addEventListener("pointermove", (event) => {
    const place = (share) => Math.max(0, edges.findIndex((edge) => edge >= Math.min(share, 1) * edges.at(-1)) - 1);
    const [i, j] = [place(event.offsetY / canvas.clientHeight), place(event.offsetX / canvas.clientWidth)];
    readout.textContent = `${texts[i]} and ${texts[j]}: ${Math.round(100 * entry(i, j))}% alike`;
  });
  canvas.addEventListener("pointerleave", () => (readout.textContent = caption));

  return (card, bits) => {
    // A matrix is stored as its lower triangle, one character an entry.
    entry = (i, j) => {
      const row = Math.max(i, j);
      return card ? (card.matrix.charCodeAt((row * (row + 1)) / 2 + Math.min(i, j)) - 93) / 31 : 1;
    };
    readout.textContent = caption = `${bits.toFixed(2)} bits${feature.doubtful ? " · could be chance" : ""}`;
    const pen = canvas.getContext("2d");
    values.forEach((_, i) =>
      values.forEach((_, j) => {
        pen.fillStyle = `rgb(${[8, 69, 148].map((dark) => 255 + (dark - 255) * entry(i, j))})`;
        const [x, y, right, foot] = [edges[j], edges[i], edges[j + 1], edges[i + 1]].map(Math.round);
        pen.fillRect(x, y, right - x, foot - y);
      }),
    );
    table.replaceChildren();
    for (const [label, share] of card ? card.clusters : [["All values look alike.", "100%"]]) {
      const row = add(table, "tr");
      add(add(row, "td"), "bdi", {}, label);
      add(row, "td", {}, share);
    }
  };
}

const cards = [...byId("cards").children];
const fillers = cards.map((node, place) => buildCard(node, data.features[place]));

function update() {
  const stop = data.stops[slider.valueAsNumber];
  byId("summary").textContent = stop.summary;
  slider.setAttribute("aria-valuetext", stop.summary);
  byId("marker").setAttribute("cx", stop.marker[0]);
  byId("marker").setAttribute("cy", stop.marker[1]);
  drawAllocation(stop);
  cards.forEach((node, place) => node.hidden || fillers[place](stop.cards[place], stop.bits[place]));
}

// Shows the first few children of a list, all of them, or those that a search finds.
function wireFinder(finder) {
  const [search, button, status] = finder.children;
  const list = byId(finder.dataset.for);
  const items = [...list.children];
  const first = Number(list.dataset.first);
  let all = false;
  finder.hidden = items.length <= first;

  function refresh() {
    const wanted = search.value.trim().toLowerCase();
    items.forEach((item, place) => {
      item.hidden = wanted ? !item.dataset.name.toLowerCase().includes(wanted) : !all && place >= first;
    });
    button.textContent = all ? `Show the first ${first}` : `Show all ${items.length}`;
    status.textContent = `${items.filter((item) => !item.hidden).length} of ${items.length} shown`;
    update();
  }

  search.addEventListener("input", refresh);
  button.addEventListener("click", () => {
    [all, search.value] = [!all, ""];
    refresh();
  });
  // A browser may restore what was typed, or the slider, after the script has run.
  window.addEventListener("pageshow", () => setTimeout(refresh));
  refresh();
}

slider.max = data.stops.length - 1;
slider.value = data.start;
slider.addEventListener("input", update);
document.querySelectorAll(".finder").forEach(wireFinder);
