// Receives the cluster's state from the server, and draws the view that the address names.

import { address, addressOf, changed } from "./address.js";
import { giveColours } from "./colours.js";
import { drawGang, drawNode, drawQueue } from "./details.js";
import { byId, fill, make } from "./dom.js";
import { matcher } from "./filter.js";
import { amount, count, span } from "./format.js";
import { drawNodes, drawRunning, drawWaiting, gangFields, nodeFields, usedOn } from "./lists.js";
import { drawMap } from "./map.js";
import { drawQueues } from "./queues.js";
import { drawReservations } from "./reservations.js";
import { drawUsage } from "./usage.js";

const FIRST_PAGES = { gangs: "", running: "", nodes: "", queues: "" };
let latest, problem, received;

/** Each view draws the sections that name it in `data-views`. */
const VIEWS = {
  cluster(data, { resource, matches }) {
    const nodes = data.nodes.filter((node) => matches(nodeFields(node)));
    drawTotals(data, resource);
    drawWork(data, () => true, resource, matches);
    drawMap(data.nodes, new Set(nodes), resource);
    drawNodes(nodes, resource);
  },
  queue(data, { name, resource, matches }) {
    const below = new Set([name]);
    for (const queue of data.queues) if (below.has(queue.parent)) below.add(queue.name);
    drawQueue(name, data.queues.find((queue) => queue.name === name));
    drawWork(data, (queue) => below.has(queue), resource, matches);
  },
  node(data, { name, resource, matches }) {
    const isHere = (gang) => gang.nodes.some(([node]) => node.name === name);
    drawNode(name, data.nodes.find((node) => node.name === name));
    drawRunning(data.running.filter((gang) => isHere(gang) && matches(gangFields(gang))), resource);
  },
  gang(data, { name, resource, matches }) {
    const isUsed = (node) => node.heldFor === name || node.users.some(([, gang]) => gang === name);
    drawGang(name, data.time, draw);
    drawNodes(data.nodes.filter((node) => isUsed(node) && matches(nodeFields(node))), resource);
  },
};

function draw() {
  if (!latest) return;
  const { view, name, options } = address();
  const resource = latest.resources.find((each) => each === options.get("resource")) ?? latest.resources[0];
  document.title = name ? `${name} · muster` : "muster";
  document.body.classList.remove("blank");
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.includes(view);
  fill(byId("notes"), latest.notes.map((note) => make("li", "", note)));
  fill(byId("resource"), latest.resources.map((each) => make("option", "", each)));
  [byId("resource").value, byId("filter").value] = [resource, options.get("filter") ?? ""];
  byId("home").href = addressOf("/");
  byId("tip").hidden = true;
  VIEWS[view](latest, { name, resource, matches: matcher(byId("filter").value) });
}

function drawWork({ queues, reservations, gangs, running, usage, time }, includes, resource, matches) {
  const wanted = (gang) => includes(gang.queue) && matches(gangFields(gang));
  drawQueues(queues.filter((queue) => includes(queue.name)), queues, resource);
  drawReservations(reservations.filter(wanted), time);
  drawWaiting(gangs.filter(wanted), time);
  drawRunning(running.filter(wanted), resource);
  drawUsage(usage, resource, includes);
}

function drawTotals({ nodes, gangs, running, reservations }, resource) {
  const having = nodes.filter((node) => node.has[resource]);
  const sum = (amountOf) => having.reduce((total, node) => total + amountOf(node), 0);
  const [has, used] = [sum((node) => node.has[resource]), sum((node) => usedOn(node, resource))];
  const out = sum((node) => Boolean(node.outOfService));
  const totals = [
    [`${resource} in use`, amount(resource, used), `of ${amount(resource, has)}, ${Math.round((100 * used) / (has || 1))}%`],
    ["Whole nodes free", count(sum((node) => node.isFree)), `of ${count(having.length)}${out ? `, ${count(out)} out of service` : ""}`],
    ["Gangs running", count(running.length), ""],
    ["Gangs waiting", count(gangs.length), ""],
    ["Reservations", count(reservations.length), ""],
  ];
  const tile = ([label, figure, rest]) =>
    make("div", "", make("dt", "", label), make("dd", "", figure, " ", make("small", "", rest)));
  fill(byId("totals"), totals.map(tile));
}

/** Gives each running gang its nodes, each with the gang's entry among that node's users. */
function locate({ running, nodes }) {
  const byName = new Map(running.map((gang) => [gang.name, Object.assign(gang, { nodes: [] })]));
  for (const node of nodes) for (const user of node.users) if (user[0]) byName.get(user[1])?.nodes.push([node, user]);
}

function drawStatus() {
  const seconds = Math.round((Date.now() - received) / 1000);
  const age = latest ? `. The data is ${seconds < 120 ? `${seconds}s` : span(seconds)} old` : "";
  if (problem || latest) byId("status").textContent = problem ? `Not up to date: ${problem}${age}` : "Live";
  document.body.classList.toggle("stale", Boolean(problem));
}

function choose(changes) {
  history.replaceState(null, "", changed(changes));
  draw();
}

const stream = new EventSource("events");
stream.onerror = () => (problem = "muster ui cannot be reached");
stream.onmessage = (event) => {
  const message = JSON.parse(event.data);
  byId("server").textContent = message.server;
  problem = message.error;
  if (!problem) {
    [latest, received] = [message, Date.now()];
    locate(latest);
    giveColours(latest.queues);
    draw();
  }
  drawStatus();
};
setInterval(drawStatus, 1000);
byId("filter").oninput = ({ target }) => choose({ filter: target.value, ...FIRST_PAGES });
byId("resource").onchange = ({ target }) => choose({ resource: target.value });
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;
window.onhashchange = ({ oldURL, newURL }) => {
  draw();
  if (oldURL.split("?")[0] === newURL.split("?")[0]) return;
  byId("subject").focus({ preventScroll: true });
  scrollTo(0, 0);
};
