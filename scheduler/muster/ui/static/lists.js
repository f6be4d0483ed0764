// The lists of waiting gangs, running gangs and nodes.

import { link } from "./address.js";
import { queueLink } from "./colours.js";
import { make } from "./dom.js";
import { amount, count, expected, moment, span, unscoped } from "./format.js";
import { commas, drawTable } from "./table.js";

const MOST_NAMES = 4;

const namespaceOf = (gang) => gang.split("/")[0];
const gangLink = (gang) => link("gang", gang, gang.split("/")[1]);
const takes = (user, resource) => user[2][unscoped(resource)] ?? 0;
export const usedOn = (node, resource) => node.users.reduce((sum, user) => sum + takes(user, resource), 0);

/** What the filter looks at, in a gang and in a node. */
export const gangFields = ({ name, queue, reason, message, nodes }) =>
  ({ name, namespace: namespaceOf(name), queue, reason, message, node: nodes?.map(([node]) => node.name) });
export const nodeFields = (node) => ({
  node: node.name,
  model: node.model,
  state: stateOf(node),
  queue: node.users.map(([queue]) => queue),
  namespace: node.users.map(([, gang]) => namespaceOf(gang)),
  gang: node.users.map(([, gang]) => gang),
});

export const stateOf = (node) => node.outOfService || (node.heldFor ? `held for ${node.heldFor}` : node.isFree ? "free" : "in use");

function some(links) {
  const more = links.length > MOST_NAMES ? [`and ${count(links.length - MOST_NAMES)} more`] : [];
  return commas([...links.slice(0, MOST_NAMES).map((makeLink) => makeLink()), ...more]);
}

export function drawWaiting(gangs, now) {
  drawTable("gangs", gangs, {
    Gang: (gang) => gangLink(gang.name),
    Namespace: (gang) => namespaceOf(gang.name),
    Queue: (gang) => queueLink(gang.queue),
    "In line": (gang) => (gang.ahead === null ? "" : `#${count(gang.ahead + 1)}`),
    Bound: (gang) => `${gang.bound} of ${gang.minimum}`,
    Waited: (gang) => moment(gang.since, span(now - gang.since)),
    "Expected start": (gang) => expected(gang.expected, now),
    Reason: (gang) => [make("span", `reason ${gang.reason}`, gang.reason), " ", gang.message],
  });
}

export function drawRunning(gangs, resource) {
  const total = (gang) => gang.nodes.reduce((sum, [node, user]) => sum + (node.has[resource] ? takes(user, resource) : 0), 0);
  drawTable("running", gangs, {
    Gang: (gang) => gangLink(gang.name),
    Namespace: (gang) => namespaceOf(gang.name),
    Queue: (gang) => queueLink(gang.queue),
    Pods: (gang) => count(gang.pods),
    [resource]: (gang) => amount(resource, total(gang)),
    Started: (gang) => (gang.started ? moment(gang.started) : "not yet"),
    Nodes: (gang) => some(gang.nodes.map(([node]) => () => link("node", node.name))),
  });
}

export const inUse = (node, resource) =>
  node.has[resource] ? `${amount(resource, usedOn(node, resource))} of ${amount(resource, node.has[resource])}` : "none";

export function drawNodes(nodes, resource) {
  const used = [...new Set([resource, "cpu", "memory"])].map((name) => [name, (node) => inUse(node, name)]);
  drawTable("nodes", nodes, {
    Node: (node) => link("node", node.name),
    Model: (node) => node.model,
    State: stateOf,
    ...Object.fromEntries(used),
    Runs: (node) => some(node.users.filter(([queue]) => queue).map(([, gang]) => () => link("gang", gang))),
  });
}
