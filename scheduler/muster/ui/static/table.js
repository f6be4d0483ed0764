// A table in pages. On a narrow screen each row becomes a card, whose cells show their headings.

import { address, anchor, changed } from "./address.js";
import { byId, fill, make } from "./dom.js";
import { count } from "./format.js";

const ROWS = 50;

/** `columns` maps each heading to the function that makes its cell. The page's number is the option named `id`. */
export function drawTable(id, rows, columns) {
  const last = Math.max(Math.ceil(rows.length / ROWS), 1);
  const page = Math.min(Math.max(Number.parseInt(address().options.get(id)) || 1, 1), last);
  const shown = rows.slice((page - 1) * ROWS, page * ROWS);
  const head = make("tr", "", ...Object.keys(columns).map((heading) => make("th", "", heading)));
  const body = shown.map((row) => make("tr", "", ...Object.entries(columns).map(([heading, of]) => cell(heading, of(row)))));
  const table = make("table", "", make("thead", "", head), make("tbody", "", ...body));
  const step = (text, to) => (to >= 1 && to <= last ? anchor(changed({ [id]: to > 1 && to }), text) : make("span", "", text));
  const range = `${count((page - 1) * ROWS + 1)} to ${count((page - 1) * ROWS + shown.length)} of ${count(rows.length)}`;
  const pages = last > 1 ? [make("p", "pages", step("Previous", page - 1), make("span", "", range), step("Next", page + 1))] : [];
  fill(byId(id), rows.length ? [table, ...pages] : [make("p", "faint", "There are none.")]);
}

function cell(heading, content) {
  const element = make("td", "", ...[content].flat().filter((part) => part !== ""));
  element.dataset.heading = heading;
  return element;
}

export const commas = (parts) => parts.flatMap((part, index) => (index ? [", ", part] : [part]));
