// Every node as a block of cells, one for each GPU. It is a canvas, since 5,000 nodes are 40,000 cells.

import { byId, count, fill, make, styled } from "./dom.js";

const ACROSS = 4;
const MOST_CELLS = 16;
const TALLEST = 380;
const [canvas, tip] = [byId("map"), byId("tip")];

export function drawMap({ nodes, resource }, matches, colourOf) {
  const look = getComputedStyle(canvas);
  const [free, held, cordoned] = ["--free", "--held", "--cordoned"].map((name) => look.getPropertyValue(name));
  const grid = layOut(nodes, canvas.clientWidth);
  const pen = prepare(grid.height);
  nodes.forEach((node, index) => {
    const [x, y] = [(index % grid.columns) * grid.across, Math.floor(index / grid.columns) * grid.down];
    const rest = node.cordoned ? cordoned : node.heldFor ? held : free;
    const wanted = matches(node.name, node.heldFor) || node.users.some(([queue, gang]) => matches(queue, gang));
    pen.globalAlpha = wanted ? 1 : 0.15;
    if (node.heldFor) {
      pen.fillStyle = held;
      pen.fillRect(x, y + grid.down - grid.gap, grid.across - grid.gap - 1, Math.ceil(grid.gap / 3));
    }
    cellsOf(node, colourOf, rest).forEach((colour, cell) => {
      pen.fillStyle = colour;
      pen.fillRect(x + (cell % ACROSS) * grid.pitch, y + Math.floor(cell / ACROSS) * grid.pitch, grid.side, grid.side);
    });
  });
  canvas.onpointermove = (event) => {
    const [column, row] = [Math.floor(event.offsetX / grid.across), Math.floor(event.offsetY / grid.down)];
    describe(column < grid.columns && nodes[row * grid.columns + column], resource, event, colourOf);
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  const title = `${resource === "cpu" ? "Cores" : "GPUs"} on ${count(nodes.length)} ${nodes.length === 1 ? "node" : "nodes"}`;
  byId("map-title").textContent = canvas.ariaLabel = title;
  const queues = [...new Set(nodes.flatMap((node) => node.users.map(([queue]) => queue)))].sort();
  const keys = [...queues.map((queue) => [queue || "other schedulers", colourOf(queue)]), ["free", free]];
  keys.push(["held for a waiting gang", held], ["cordoned", cordoned]);
  fill(byId("map-legend"), keys.map(([name, colour]) => key(name, colour)));
}

const key = (text, colour) => styled(make("span", "queue", text), { "--colour": colour });
const cellCount = (node) => (node.has <= MOST_CELLS ? node.has : 8);

/** The largest cells at which every node fits. */
function layOut(nodes, width) {
  const rows = Math.ceil(nodes.reduce((most, node) => Math.max(most, cellCount(node)), 1) / ACROSS);
  for (let pitch = 12; ; pitch--) {
    const gap = Math.ceil(pitch / 2);
    const [across, down] = [ACROSS * pitch + gap, rows * pitch + gap];
    const columns = Math.max(Math.floor((width + gap) / across), 1);
    const height = Math.ceil(nodes.length / columns) * down;
    if (height <= TALLEST || pitch === 2) return { pitch, side: pitch - (pitch > 3), gap, across, down, columns, height };
  }
}

function prepare(height) {
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function cellsOf(node, colourOf, rest) {
  const cells = new Array(cellCount(node)).fill(rest);
  let taken = 0;
  const edge = () => Math.ceil((taken * cells.length) / node.has);
  for (const [queue, , amount] of node.users) {
    const from = edge();
    taken += amount;
    cells.fill(colourOf(queue), from, edge());
  }
  return cells;
}

function describe(node, resource, { clientX, clientY }, colourOf) {
  tip.hidden = !node;
  if (!node) return;
  const scale = resource === "cpu" ? 1000 : 1;
  const users = node.users.slice(0, MOST_CELLS).map(([queue, gang, amount]) => key(`${gang}: ${amount / scale}`, colourOf(queue)));
  const state = [`${node.free} of ${node.has / scale} free`, node.cordoned && "cordoned", node.heldFor && `held for ${node.heldFor}`];
  fill(tip, [make("b", "", node.name), make("span", "faint", state.filter(Boolean).join(", ")), ...users]);
  const [left, top] = [innerWidth - tip.offsetWidth - 24, innerHeight - tip.offsetHeight - 8];
  styled(tip, { left: `${Math.min(clientX + 14, left)}px`, top: `${Math.min(clientY + 14, top)}px` });
}
