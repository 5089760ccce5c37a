// Draws the parts of page.py, and answers the mouse and the keys. Names are only ever set as text.
const { parts, marks, inks, fills } = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("canvas");
const scene = document.getElementById("scene");
const search = document.getElementById("search");
const root = parts[0];
const ruler = document.createElement("canvas").getContext("2d");
const camera = { x: 0, y: 0, scale: 1 };
const PADDING = 12;
const HEADING = 22;
const LONGEST_LINE = 72;
const MOST_FOUND = 50;
let selected = null;

const membersOf = (part) => parts.slice(part.first, part.first + part.count);
for (const part of parts) if (part.count) for (const member of membersOf(part)) member.parent = part;

function svg(tag, attributes, parent, text = "") {
  const element = document.createElementNS(canvas.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent?.append(element);
  return element;
}

function html(tag, text, parent) {
  const element = document.createElement(tag);
  element.textContent = text;
  parent.append(element);
  return element;
}

// Drawing

function shorten(text) {
  return text.length > LONGEST_LINE ? `${text.slice(0, 50)}…${text.slice(-21)}` : text;
}

function textWidth(text, size, weight) {
  ruler.font = `${weight} ${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

function drawBox(part) {
  const rows = [
    ...part.marks.slice(0, 2).map((mark) => [marks[mark], 11, 700, inks[mark]]),
    [part.repeat, 14, 700, "#5b3fa8"],
    [(part.count ? "⊞ " : "") + shorten(part.title), 13, 700, "#1c2430"],
    [part.terms === part.title ? "" : shorten(part.terms), 12, 400, "#1c2430"],
    [shorten(part.facts), 10, 400, "#5c6879"],
  ].filter(([text]) => text);
  const width = Math.max(20, ...rows.map((row) => textWidth(...row))) + 2 * PADDING;
  const height = rows.length * 16 + 10;
  const element = svg("g", { class: "box" });
  const outline = svg("rect", { width, height, rx: 8, fill: fills[part.look] }, element);
  if (part.marks.length) Object.assign(outline.style, { stroke: inks[part.marks[0]], strokeWidth: 2.5 });
  if (part.marks.includes("orphaned")) outline.style.strokeDasharray = "6 3";
  rows.forEach(([text, size, weight, fill], at) => {
    const place = { x: width / 2, y: 17 + 16 * at, "text-anchor": "middle" };
    svg("text", { ...place, "font-size": size, "font-weight": weight, fill }, element, text);
  });
  answer(element, part);
  return { element, width, height };
}

// The members that an open part shows, between a way in and a way out, and the edges among them.
function contentsOf(part) {
  let members = membersOf(part);
  let edges = part.edges;
  if (part.copy !== undefined) {
    members = [members[part.copy]];
    const label = (end, at) => edges.find((edge) => edge[at] === end)?.[2];
    edges = [[-1, 0, label(-1, 0)], [0, 1, label(part.count, 1)]].filter((edge) => edge[2]);
  }
  const port = () => {
    const element = svg("g", {});
    svg("circle", { cx: 3, cy: 3, r: 3, fill: "#8792a2" }, element);
    return { element, width: 6, height: 6, isPort: true };
  };
  const hasWayIn = edges.some(([from]) => from < 0);
  const cells = members.map((member) => ({ ...draw(member), part: member }));
  if (hasWayIn) cells.unshift(port());
  if (edges.some(([, to]) => to === members.length)) cells.push(port());
  const shift = Number(hasWayIn);
  return { cells, edges: edges.map(([from, to, text]) => ({ from: from + shift, to: to + shift, text })) };
}

function drawEdge(edge, cells, parent) {
  const { path, label } = curve(edge);
  const isFailing = (at) => cells[at].part?.marks.some((mark) => ["path", "cause"].includes(mark));
  const line = svg("path", { d: path, class: "edge" }, parent);
  line.classList.toggle("control", !edge.text);
  line.classList.toggle("failing", Boolean(isFailing(edge.from) && isFailing(edge.to)));
  if (edge.from > edge.to) {
    line.classList.add("back");
    Object.assign(line.style, { markerEnd: "none", markerStart: "url(#arrow)" });
  }
  // The edge that reaches the frame from outside already has this shape on it.
  const isPort = cells[edge.from].isPort || cells[edge.to].isPort;
  if (!isPort) svg("text", { ...label, class: "shape" }, parent, edge.text);
}

function drawFrame(part) {
  const { cells, edges } = contentsOf(part);
  const size = layOut(cells, edges);
  const inner = svg("g", {});
  for (const edge of edges) drawEdge(edge, cells, inner);
  for (const { element, x, y, width, height } of cells) {
    element.setAttribute("transform", `translate(${x - width / 2} ${y - height / 2})`);
    inner.append(element);
  }
  if (part === root) return { element: inner, ...size };

  const title = `⊟ ${part.repeat ? `${part.repeat}: ` : ""}${shorten(part.title)}`;
  const width = Math.max(size.width, textWidth(title, 12, 700)) + 2 * PADDING;
  const height = size.height + HEADING + PADDING;
  const element = svg("g", { class: part.repeat ? "frame repeat" : "frame" });
  svg("rect", { width, height, rx: 10 }, element);
  const style = { "font-size": 12, "font-weight": 700, fill: part.repeat ? "#5b3fa8" : "#5c6879" };
  answer(svg("text", { x: PADDING, y: 16, class: "heading", ...style }, element, title), part);
  inner.setAttribute("transform", `translate(${(width - size.width) / 2} ${HEADING})`);
  element.append(inner);
  return { element, width, height };
}

function draw(part) {
  const drawn = part.open ? drawFrame(part) : drawBox(part);
  part.element = drawn.element;
  part.element.classList.toggle("selected", part === selected);
  return drawn;
}

function redraw() {
  scene.replaceChildren(draw(root).element);
}

// The camera

function move(dx, dy) {
  camera.x += dx;
  camera.y += dy;
  scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(4, Math.max(0.01, camera.scale * factor));
  const growth = scale / camera.scale - 1;
  camera.scale = scale;
  move((camera.x - x) * growth, (camera.y - y) * growth);
}

function fit(smallest = 0) {
  const { x, width, height } = scene.getBBox();
  const whole = Math.min((canvas.clientWidth - 40) / width, (canvas.clientHeight - 40) / height);
  camera.scale = Math.min(1.2, Math.max(whole, smallest));
  camera.x = canvas.clientWidth / 2 - (x + width / 2) * camera.scale;
  camera.y = 20;
  move(0, 0);
}

function topOf(element) {
  const { left, top, width } = element.getBoundingClientRect();
  return { x: left + width / 2, y: top };
}

// Opening, choosing and searching

function change(part, state) {
  const before = topOf(part.element);
  Object.assign(part, state);
  redraw();
  const after = topOf(part.element);
  move(before.x - after.x, before.y - after.y);
  select(part);
}

function answer(element, part) {
  element.addEventListener("click", () => select(part));
  if (part.count) element.addEventListener("dblclick", () => change(part, { open: !part.open }));
}

function select(part) {
  selected?.element.classList.remove("selected");
  selected = part;
  part.element.classList.add("selected");
  const panel = document.getElementById("details");
  panel.replaceChildren();
  const group = { Group: [part.title, part.repeat, part.terms, part.facts].filter(Boolean) };
  const status = part.marks.length ? { Status: part.marks.map((mark) => marks[mark]) } : {};
  for (const [heading, lines] of Object.entries({ ...(part.details ?? group), ...status })) {
    html("h2", heading, panel);
    for (const line of lines) html("p", line, panel);
  }
  const offer = (text, state) => (html("button", text, panel).onclick = () => change(part, state));
  if (part.count) offer(part.open ? "Close" : "Open", { open: !part.open });
  if (part.repeat && part.copy !== undefined) offer("Show every copy", { open: true, copy: undefined });
  else if (part.repeat) offer("Show one copy", { open: true, copy: 0 });
}

function reveal(part) {
  for (let inner = part; inner.parent; inner = inner.parent) {
    inner.parent.open = true;
    if (inner.parent.repeat) inner.parent.copy = membersOf(inner.parent).indexOf(inner);
  }
  redraw();
  camera.scale = Math.max(camera.scale, 0.9);
  move(0, 0);
  const place = topOf(part.element);
  const { left, top, width, height } = canvas.getBoundingClientRect();
  move(left + width / 2 - place.x, top + height / 2 - place.y);
  select(part);
}

function find() {
  const wanted = search.value.trim().toLowerCase();
  const panel = document.getElementById("found");
  panel.replaceChildren();
  if (!wanted) return;
  const namesOf = ({ details }) => (details ? [...details.Node, ...(details["Python name"] ?? [])] : []);
  const test = (fits) => parts.filter((part) => namesOf(part).some((name) => fits(name.toLowerCase())));
  const exact = test((name) => name === wanted);
  const found = [...new Set([...exact, ...test((name) => name.includes(wanted))])];
  html("h2", `${found.length} found`, panel);
  for (const part of found.slice(0, MOST_FOUND)) {
    html("button", part.details.Node[0], panel).onclick = () => reveal(part);
  }
}

canvas.addEventListener("pointermove", (event) => {
  if (event.buttons) move(event.movementX, event.movementY);
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
});
search.addEventListener("input", find);
document.addEventListener("keydown", (event) => {
  if (event.target === search) {
    if (event.key === "Enter") document.querySelector("#found button")?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    search.focus();
  }
});
document.getElementById("zoom-in").onclick = () => zoom(1.3);
document.getElementById("zoom-out").onclick = () => zoom(1 / 1.3);
document.getElementById("fit").onclick = () => fit();
document.getElementById("close-all").onclick = () => {
  for (const part of parts) part.open = part === root;
  redraw();
  fit(0.7);
};

redraw();
fit(0.7);
