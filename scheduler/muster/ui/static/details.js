// The facts about one gang, queue or node.

import { link } from "./address.js";
import { queueLink } from "./colours.js";
import { byId, fill, make } from "./dom.js";
import { expected, moment } from "./format.js";
import { inUse, stateOf } from "./lists.js";
import { commas } from "./table.js";

const ASK_EVERY_MS = 5000;
let answer = {};

/** Each fact is a label and its parts. One without parts is left out. */
function drawFacts(title, facts) {
  byId("subject").textContent = title;
  const stated = facts.filter(([, ...parts]) => parts.some(Boolean));
  fill(byId("facts"), stated.map(([label, ...parts]) => make("div", "", make("dt", "", label), make("dd", "", ...parts))));
}

const GONE = [["State", "It does not exist, or no longer does."]];
const policyText = (policy) => Object.entries(policy).map(([key, value]) => `${key.replace("muster/", "")} ${value}`).join(", ");

export function drawQueue(name, queue) {
  const recent = Object.entries(queue?.amounts ?? {}).filter(([, each]) => each.recent);
  drawFacts(`Queue ${name}`, !queue ? GONE : [
    ["State", queue.state],
    ["Parent", queue.parent && link("queue", queue.parent)],
    ["Policy", policyText(queue.policy)],
    ["Recent use", recent.map(([resource, each]) => `${each.recent.text} ${resource}`).join(", ")],
    ...Object.entries(queue.amounts).map(([resource, { used, share, waiting }]) => [
      resource, `${used.text} used, of a share of ${share.text}, and ${waiting.text} waiting`,
    ]),
  ]);
}

export function drawNode(name, node) {
  drawFacts(`Node ${name}`, !node ? GONE : [
    ["State", node.heldFor ? link("gang", node.heldFor, stateOf(node)) : stateOf(node)],
    ["Model", node.model],
    ["Taints", node.taints.join(", ")],
    ["Maintenance", ...(node.maintenance ? [moment(node.maintenance[0]), " to ", moment(node.maintenance[1])] : [])],
    ...Object.keys(node.has).map((resource) => [resource, `${inUse(node, resource)} in use`]),
    ["Other schedulers' pods", node.users.filter(([queue]) => !queue).map(([, pod]) => pod).join(", ")],
  ]);
}

/** Shows what `muster why` says. The server works that out on request, so it is drawn again when it arrives. */
export function drawGang(name, now, redraw) {
  if (answer.name !== name) answer = { name };
  if (!answer.isPending && answer.dataTime !== now) ask(answer, now, redraw);
  drawFacts(`Gang ${name}`, answer.why ? factsOf(answer.why, now) : answer.isGone ? GONE : [["State", "It is being worked out."]]);
}

async function ask(asked, now, redraw) {
  Object.assign(asked, { isPending: true, dataTime: now });
  const response = await fetch(`why?${new URLSearchParams({ gang: asked.name })}`).catch(() => null);
  if (response) Object.assign(asked, { why: response.ok && (await response.json()), isGone: response.status === 404 });
  redraw();
  await new Promise((resume) => setTimeout(resume, ASK_EVERY_MS));
  asked.isPending = false;
  redraw();
}

function factsOf({ reason, message, gang, line, shortage, expectedStart, reservedNodes, suggestions, history, notes }, now) {
  const holder = ({ namespace, name, amount }) =>
    make("span", "", name ? link("gang", `${namespace}/${name}`) : "other schedulers", ` (${amount})`);
  return [
    ["State", ...(reason ? [make("span", `reason ${reason}`, reason), " "] : []), message],
    ...suggestions.map(({ text }, index) => [index ? "Or" : "Remedy", text]),
    ["Members", gang && `${gang.bound} bound and ${gang.waiting} waiting, of a minimum of ${gang.minimum}`],
    ["Queue", gang && queueLink(gang.queue), line ? `, number ${line.place} of ${line.length} in line` : ""],
    ["Policy", gang && policyText(gang.policy)],
    ["Time limit", gang?.deadline && moment(gang.deadline)],
    ["Expected start", expected(expectedStart, now)],
    ["Lacks", shortage && `${shortage.resource}: it asks for ${shortage.asked}, and ${shortage.free} are free`],
    ["Used by", ...commas(shortage?.holders.map(holder) ?? [])],
    ["Reserved", ...commas(reservedNodes.slice(0, 50).map((node) => link("node", node)))],
    ["History", ...history.map((each) => make("div", "", moment(each.time), ` ${each.what} ${each.message}`))],
    ["Notes", notes.join(" ")],
  ];
}
