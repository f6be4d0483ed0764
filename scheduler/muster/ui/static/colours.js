// A queue keeps its colour when others come and go. Its name always stands beside the colour.

import { link } from "./address.js";
import { make, styled } from "./dom.js";

const GOLDEN_ANGLE = 137.508;
const NEUTRAL = "#8b95a7";
const given = new Map();

/** Leaves get colours in the order of their age. Parents and other schedulers' pods are grey. */
export function giveColours(queues) {
  const parents = new Set(queues.map((queue) => queue.parent));
  for (const { name } of queues.toSorted((a, b) => a.created - b.created)) {
    if (given.has(name) || parents.has(name)) continue;
    given.set(name, `oklch(${[60, 72, 50][given.size % 3]}% 0.15 ${(260 + given.size * GOLDEN_ANGLE) % 360})`);
  }
}

export const colourOf = (queue) => given.get(queue) ?? NEUTRAL;
export const swatch = (content, colour) => styled(make("span", "queue", content), { "--colour": colour });
export const queueLink = (queue) => swatch(queue ? link("queue", queue) : "other schedulers", colourOf(queue));
