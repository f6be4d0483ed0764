// The tree of queues, each with a bar.

import { colourOf, queueLink } from "./colours.js";
import { make, piece, styled } from "./dom.js";
import { amount } from "./format.js";
import { drawTable } from "./table.js";

/** `shown` are those to draw, and `all` the whole tree, with each queue before its children. */
export function drawQueues(shown, all, resource) {
  const cluster = all[0].amounts[resource].share.value || 1;
  const depths = new Map([[null, -1]]);
  for (const queue of all) depths.set(queue.name, depths.get(queue.parent) + 1);
  const figure = (field) => (queue) => queue.amounts[resource][field]?.text ?? "–";
  drawTable("queues", shown, {
    Queue: (queue) => styled(nameOf(queue), { "--depth": depths.get(queue.name) }),
    Use: (queue) => styled(barOf(queue.amounts[resource], cluster), { "--colour": colourOf(queue.name) }),
    Used: (queue) => [figure("used")(queue), excess(queue.amounts[resource], resource)],
    Waiting: figure("waiting"),
    Share: figure("share"),
    Guarantee: figure("guarantee"),
    Capability: figure("capability"),
  });
}

function nameOf(queue) {
  const state = queue.state === "Open" ? [] : [" ", make("span", "reason", queue.state)];
  return make("div", "name", queueLink(queue.name), ...state, ...queue.problems.map((text) => make("div", "problem", text)));
}

function barOf({ used, waiting, share, guarantee, capability }, cluster) {
  const marks = Object.entries({ share, guarantee, capability })
    .filter(([, each]) => each?.value)
    .map(([kind, each]) => piece(kind, each.value / cluster));
  const [taken, asked] = [used.value / cluster, (used.value + waiting.value) / cluster];
  return make("div", "track", piece("used", 0, taken), piece("asked", taken, asked), ...marks);
}

const excess = ({ used, share }, resource) =>
  used.value > share.value ? make("div", "excess", `${amount(resource, used.value - share.value)} above its share`) : "";
