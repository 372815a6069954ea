"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const rounded = (value) => String(Number(value.toPrecision(4)));

// Users' text reaches the page through textContent only.
function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const node = drawn ? document.createElementNS(byId("plane").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function drawPlane() {
  const svg = byId("plane");
  const errors = data.points.map((point) => point.error);
  const low = Math.min(...errors);
  const span = Math.max(...errors) - low || 1;
  const most = Math.max(data.points.at(-1).bits, 1);
  const x = (bits) => 70 + 435 * Math.sqrt(bits / most);
  const y = (error) => 265 - (250 * (error - low)) / span;

  let last = -Infinity;
  for (let bits = 0; bits <= most; bits = 2 * bits || 1) {
    if (x(bits) - last < 24) continue;
    last = x(bits);
    add(svg, "line", { class: "grid", x1: last, x2: last, y1: 10, y2: 275 });
    add(svg, "text", { x: last, y: 290, "text-anchor": "middle" }, bits);
  }
  const unit = 10 ** Math.floor(Math.log10(span / 6));
  const step = unit * [1, 2, 5, 10].find((factor) => span / (unit * factor) <= 6);
  for (let count = 0; count <= 6; count++) {
    const error = (Math.ceil(low / step) + count) * step;
    if (error > low + span) break;
    add(svg, "line", { class: "grid", x1: 65, x2: 510, y1: y(error), y2: y(error) });
    add(svg, "text", { x: 60, y: y(error) + 4, "text-anchor": "end" }, rounded(error));
  }
  add(svg, "text", { x: 290, y: 312, "text-anchor": "middle" }, "total KL (bits)");
  add(svg, "text", { transform: "translate(12 140) rotate(-90)", "text-anchor": "middle" }, data.errorName);
  add(svg, "polyline", { class: "curve", points: data.points.map((p) => `${x(p.bits)},${y(p.error)}`).join(" ") });
  const marker = add(svg, "circle", { id: "marker", r: 7 });
  return (point) => {
    marker.setAttribute("cx", x(point.bits));
    marker.setAttribute("cy", y(point.error));
  };
}

function drawAllocation(point) {
  const box = byId("allocation");
  box.replaceChildren();
  const rows = point.bars.map(([feature, bits]) => [data.names[feature], bits]);
  const nOthers = data.names.length - rows.length;
  if (nOthers) rows.push([`the other ${nOthers}`, point.otherBits]);
  const longest = Math.max(1, ...rows.map(([, bits]) => bits));
  for (const [name, bits] of rows) {
    add(box, "span", { title: name }, name);
    add(add(box, "div"), "div", { class: "bar" }).style.width = `${(100 * bits) / longest}%`;
    add(box, "span", {}, bits.toFixed(2));
  }
}

// A matrix is stored as its lower triangle, one byte an entry.
function matrixReader(card) {
  const bytes = atob(card.matrix);
  return (i, j) => {
    const row = Math.max(i, j);
    return bytes.charCodeAt((row * (row + 1)) / 2 + Math.min(i, j)) / 255;
  };
}

function matrixImage(entry, size) {
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
  const image = new ImageData(size, size);
  for (let cell = 0; cell < size * size; cell++) {
    const overlap = entry(Math.floor(cell / size), cell % size);
    image.data.set([...[8, 69, 148].map((dark) => 255 + (dark - 255) * overlap), 255], 4 * cell);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

function drawMatrix(parent, card) {
  const { values, ticks } = data.axes[card.feature];
  const entry = matrixReader(card);
  const margin = 10 + 5.5 * Math.max(...ticks.map(([, text]) => text.length));
  const side = 234 - margin;
  const svg = add(parent, "svg", { viewBox: "0 0 240 240", role: "img", "aria-label": "Confusion matrix" });
  const square = { x: margin, y: 5, width: side, height: side };
  add(svg, "rect", { ...square, fill: "none", stroke: "#999" });
  const image = add(svg, "image", { ...square, href: matrixImage(entry, values.length) });
  for (const [place, text] of ticks) {
    const along = ((place + 0.5) * side) / values.length;
    add(svg, "text", { x: margin - 4, y: along + 8, "text-anchor": "end" }, text);
    add(svg, "text", { transform: `translate(${margin + along + 3} ${side + 9}) rotate(-90)`, "text-anchor": "end" }, text);
  }
  const tip = add(image, "title");
  image.addEventListener("mousemove", (event) => {
    const box = image.getBoundingClientRect();
    const place = (offset) => Math.min(values.length - 1, Math.max(0, Math.floor((offset / box.width) * values.length)));
    const [i, j] = [place(event.clientY - box.top), place(event.clientX - box.left)];
    tip.textContent = `${values[i]} and ${values[j]}: ${entry(i, j).toFixed(2)}`;
  });
}

function drawCards(point) {
  const box = byId("cards");
  box.replaceChildren();
  if (!point.cards.length) add(box, "p", {}, "No feature holds 0.05 bit at this budget.");
  for (const card of point.cards) {
    const node = add(box, "div", { class: "card" });
    add(node, "h3", {}, data.names[card.feature]);
    add(node, "small", {}, `${card.bits.toFixed(2)} bits`);
    drawMatrix(node, card);
    const table = add(node, "table");
    for (const [label, share] of card.clusters) {
      const row = add(table, "tr");
      add(row, "td", {}, label);
      add(row, "td", {}, share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
    }
    const nHidden = card.nClusters - card.clusters.length;
    if (nHidden) add(node, "small", {}, `and ${nHidden} smaller`);
  }
}

const moveMarker = drawPlane();
const slider = byId("budget");

function update() {
  const point = data.points[slider.valueAsNumber];
  const summary = `${point.bits.toFixed(2)} bits · ${point.nFeatures} of ${data.names.length} features in use`
    + ` · ${data.errorName} ${rounded(point.error)} · beta ${point.beta.toPrecision(3)}`;
  byId("summary").textContent = summary;
  slider.setAttribute("aria-valuetext", summary);
  moveMarker(point);
  drawAllocation(point);
  drawCards(point);
}

byId("not-held-out").hidden = data.heldOut;
slider.max = data.points.length - 1;
slider.value = data.start;
slider.addEventListener("input", update);
update();
