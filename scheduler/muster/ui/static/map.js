// Every node as a block of cells, one for each GPU. It is a canvas, since 5,000 nodes are 40,000 cells.
// The list of nodes has the same as text.

import { addressOf } from "./address.js";
import { colourOf, queueLink, swatch } from "./colours.js";
import { byId, fill, make, styled } from "./dom.js";
import { amount, counted, unscoped } from "./format.js";
import { inUse, stateOf } from "./lists.js";

const ACROSS = 4;
const MOST_CELLS = 16;
const TALLEST = 380;
const [canvas, tip] = [byId("map"), byId("tip")];
let pointer;

/** Nodes that are not in the set `wanted` are drawn faintly. */
export function drawMap(all, wanted, resource) {
  const nodes = all.filter((node) => node.has[resource]);
  const look = getComputedStyle(canvas);
  const [free, held, out] = ["--free", "--held", "--out"].map((name) => look.getPropertyValue(name));
  const grid = layOut(nodes.map((node) => cellCount(node, resource)), canvas.clientWidth);
  const pen = prepare(grid.height);
  nodes.forEach((node, index) => {
    const [x, y] = [(index % grid.columns) * grid.across, Math.floor(index / grid.columns) * grid.down];
    pen.globalAlpha = wanted.has(node) ? 1 : 0.15;
    if (node.heldFor) {
      pen.fillStyle = held;
      pen.fillRect(x, y + grid.down - grid.gap, grid.across - grid.gap - 1, Math.ceil(grid.gap / 3));
    }
    cellsOf(node, resource, node.outOfService ? out : node.heldFor ? held : free).forEach((colour, cell) => {
      pen.fillStyle = colour;
      pen.fillRect(x + (cell % ACROSS) * grid.pitch, y + Math.floor(cell / ACROSS) * grid.pitch, grid.side, grid.side);
    });
  });
  follow(({ offsetX, offsetY }) => {
    const [column, row] = [Math.floor(offsetX / grid.across), Math.floor(offsetY / grid.down)];
    return column < grid.columns && nodes[row * grid.columns + column];
  }, resource);
  byId("map-title").textContent = canvas.ariaLabel = `${resource} on ${counted(nodes.length, "node")}`;
  const queues = [...new Set(nodes.flatMap((node) => node.users.map(([queue]) => queue)))].sort();
  const states = [swatch("free", free), swatch("held for a waiting gang", held), swatch("out of service", out)];
  fill(byId("map-legend"), [...queues.map(queueLink), ...states]);
}

/** Describes the node under the pointer, also when it changes while the pointer rests. A click opens it. */
function follow(nodeAt, resource) {
  canvas.onpointermove = ({ offsetX, offsetY, clientX, clientY }) => {
    pointer = { offsetX, offsetY, clientX, clientY };
    describe(nodeAt(pointer), resource);
  };
  canvas.onpointerleave = () => ([pointer, tip.hidden] = [null, true]);
  canvas.onclick = (event) => {
    if (nodeAt(event)) [pointer, location.hash] = [null, addressOf(`/node/${nodeAt(event).name}`)];
  };
  if (pointer) describe(nodeAt(pointer), resource);
}

const cellCount = (node, resource) => (node.has[resource] <= MOST_CELLS ? node.has[resource] : 8);

/** The largest cells at which every node fits. */
function layOut(counts, width) {
  const rows = Math.ceil(counts.reduce((most, each) => Math.max(most, each), 1) / ACROSS);
  for (let pitch = 12; ; pitch--) {
    const gap = Math.ceil(pitch / 2);
    const [across, down] = [ACROSS * pitch + gap, rows * pitch + gap];
    const columns = Math.max(Math.floor((width + gap) / across), 1);
    const height = Math.ceil(counts.length / columns) * down;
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

function cellsOf(node, resource, rest) {
  const cells = new Array(cellCount(node, resource)).fill(rest);
  let taken = 0;
  const edge = () => Math.ceil((taken * cells.length) / node.has[resource]);
  for (const [queue, , amounts] of node.users) {
    const from = edge();
    taken += amounts[unscoped(resource)] ?? 0;
    cells.fill(colourOf(queue), from, edge());
  }
  return cells;
}

function describe(node, resource) {
  tip.hidden = !node;
  if (!node) return;
  const user = ([queue, gang, amounts]) => swatch(`${gang}: ${amount(resource, amounts[unscoped(resource)] ?? 0)}`, colourOf(queue));
  const state = make("span", "faint", `${inUse(node, resource)}, ${stateOf(node)}`);
  fill(tip, [make("b", "", node.name), state, ...node.users.slice(0, MOST_CELLS).map(user)]);
  const [left, top] = [innerWidth - tip.offsetWidth - 24, innerHeight - tip.offsetHeight - 8];
  styled(tip, { left: `${Math.min(pointer.clientX + 14, left)}px`, top: `${Math.min(pointer.clientY + 14, top)}px` });
}
