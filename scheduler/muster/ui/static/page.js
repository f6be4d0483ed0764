// Receives the cluster's state from the server, and draws the latest.

import { byId, count, fill, make, span, styled } from "./dom.js";
import { drawMap } from "./map.js";
import { colours, drawQueues } from "./queues.js";
import { drawReservations } from "./reservations.js";
import { drawUsage } from "./usage.js";

const ROWS = 100;
let latest;

function draw() {
  if (!latest) return;
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = (...texts) => !wanted || texts.some((text) => text?.toLowerCase().includes(wanted));
  const colourOf = colours(latest.queues);
  document.body.classList.remove("blank");
  fill(byId("notes"), latest.notes.map((note) => make("li", "", note)));
  fill(byId("resource"), latest.resources.map((name) => make("option", "", name)));
  drawTotals(latest);
  drawQueues(latest.queues, byId("resource").value, colourOf);
  drawReservations(latest, colourOf);
  drawUsage(latest.usage, byId("resource").value, colourOf);
  drawGangs(latest, matches, colourOf);
  drawMap(latest, matches, colourOf);
}

function drawTotals({ nodes, resource, waiting, reservations }) {
  const sum = (amountOf) => nodes.reduce((total, node) => total + amountOf(node), 0);
  const [has, used] = [sum((node) => node.has), sum((node) => node.users.reduce((all, user) => all + user[2], 0))];
  const [unit, scale] = resource === "cpu" ? ["Cores", 1000] : ["GPUs", 1];
  const idle = sum((node) => !node.users.length && !node.cordoned && !node.heldFor);
  const totals = [
    [`${unit} in use`, count(used / scale), `of ${count(has / scale)}, ${Math.round((100 * used) / (has || 1))}%`],
    ["Whole nodes free", count(idle), `of ${count(nodes.length)}`],
    ["Gangs waiting", count(waiting), ""],
    ["Reservations", count(reservations.length), ""],
  ];
  const tile = ([label, figure, rest]) =>
    make("div", "", make("dt", "", label), make("dd", "", figure, " ", make("small", "", rest)));
  fill(byId("totals"), totals.map(tile));
}

function expected(start, time) {
  if (!start) return "";
  return `in ${span(Date.parse(start.time) / 1000 - time)}${start.basis === "predicted" ? ", predicted" : ""}`;
}

function drawGangs({ gangs, waiting, time }, matches, colourOf) {
  const shown = gangs.filter((gang) => matches(gang.name, gang.queue, gang.reason)).slice(0, ROWS);
  const row = (gang) => {
    const queue = styled(make("span", "queue", gang.queue), { "--colour": colourOf(gang.queue) });
    const place = gang.ahead === null ? "" : `#${count(gang.ahead + 1)}`;
    const reason = make("span", `reason ${gang.reason}`, gang.reason);
    const cells = [make("b", "", gang.name), queue, place, `${gang.bound} of ${gang.minimum}`, span(time - gang.since)];
    return make("tr", "", ...[...cells, expected(gang.expected, time), reason, gang.message].map((cell) => make("td", "", cell)));
  };
  fill(byId("gangs"), shown.map(row));
  const searched = gangs.length < waiting ? `; the filter searches the first ${count(gangs.length)}` : "";
  const part = shown.length < waiting ? `${shown.length} of ${count(waiting)} shown${searched}` : "";
  byId("shown").textContent = waiting ? part : "none";
}

function report(error) {
  byId("status").textContent = error ? `Not up to date: ${error}` : "Live";
  document.body.classList.toggle("stale", Boolean(error));
}

const stream = new EventSource("events");
stream.onerror = () => report("muster ui cannot be reached");
stream.onmessage = (event) => {
  const message = JSON.parse(event.data);
  byId("server").textContent = message.server;
  report(message.error);
  if (!message.error) latest = message;
  draw();
};
byId("filter").oninput = byId("resource").onchange = window.onresize = draw;
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
