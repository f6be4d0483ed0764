// The tree of queues, each with a bar.

import { byId, fill, make, piece, styled } from "./dom.js";

const PALETTE = ["#3b74f2", "#12a594", "#9a62e8", "#e5568b", "#2fb3e6", "#7cae2c", "#e8703a", "#5a55c9"];
const NEUTRAL = "#8b95a7";

/** Leaves have colours. Parents and other schedulers' pods are grey. */
export function colours(queues) {
  const parents = new Set(queues.map((queue) => queue.parent));
  const leaves = queues.filter((queue) => !parents.has(queue.name));
  const given = new Map(leaves.map((queue, index) => [queue.name, PALETTE[index % PALETTE.length]]));
  return (name) => given.get(name) ?? NEUTRAL;
}

export function drawQueues(queues, resource, colourOf) {
  const cluster = queues[0].amounts[resource].share.value || 1;
  const depths = new Map([[null, -1]]);
  const row = (queue) => {
    depths.set(queue.name, depths.get(queue.parent) + 1);
    const { used, waiting, share, guarantee, capability } = queue.amounts[resource];
    const name = make("td", "name", make("span", "queue", queue.name));
    if (queue.state !== "Open") name.append(" ", make("span", "reason", queue.state));
    name.append(...queue.problems.map((problem) => make("div", "problem", problem)));
    const marks = Object.entries({ share, guarantee, capability })
      .filter(([, amount]) => amount?.value)
      .map(([kind, amount]) => piece(kind, amount.value / cluster));
    const [taken, asked] = [used.value / cluster, (used.value + waiting.value) / cluster];
    const bar = make("div", "track", piece("used", 0, taken), piece("asked", taken, asked), ...marks);
    const figures = [used, waiting, share, guarantee, capability].map((amount) =>
      make("td", amount?.value ? "" : "faint", amount?.text ?? "–"),
    );
    const look = { "--depth": depths.get(queue.name), "--colour": colourOf(queue.name) };
    return styled(make("tr", "", name, make("td", "", bar), ...figures), look);
  };
  fill(byId("queues"), queues.map(row));
}
