// Recorded use: a column for each day, with a part for each queue.

import { colourOf } from "./colours.js";
import { byId, fill, make, styled } from "./dom.js";
import { count } from "./format.js";

export function drawUsage({ days = [], series = {}, notes = [] } = {}, resource, includes) {
  const queues = (series[resource] ?? []).filter(([queue]) => includes(queue));
  const unit = { cpu: "core-hours", memory: "GiB-hours" }[resource] ?? `hours of ${resource}`;
  const rounded = (hours) => count(Math.round(hours * 10) / 10);
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const most = Math.max(...days.map((_, day) => sum(queues.map(([, hours]) => hours[day]))), 0);
  const column = (date, day) => {
    const parts = queues.map(([queue, hours]) => {
      const part = styled(make("i", "used"), { "--colour": colourOf(queue), height: `${(100 * hours[day]) / most}%` });
      part.title = `${date}, ${queue}: ${rounded(hours[day])} ${unit}`;
      return part;
    });
    return make("div", "", make("small", "", (days.length - 1 - day) % 7 ? "" : date.slice(5)), ...parts);
  };
  const entry = ([queue, hours]) =>
    styled(make("span", "used", `${queue} ${rounded(sum(hours))}`), { "--colour": colourOf(queue) });
  fill(byId("usage"), most ? days.map(column) : []);
  fill(byId("usage-legend"), [...queues.map(entry), ...notes.map((note) => make("small", "", note))]);
  byId("usage-scale").textContent = most ? `${unit}, at most ${rounded(most)} in a day` : "none recorded";
}
