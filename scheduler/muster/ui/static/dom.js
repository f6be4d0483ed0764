// Elements are built from text nodes, and never from markup, so nothing that a user wrote is obeyed.

export const byId = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

/** A piece of a track, between two fractions of its length. */
export function piece(className, from, to = from) {
  const [left, right] = [from, to].map((place) => 100 * Math.min(Math.max(place, 0), 1));
  return styled(make("i", className), { left: `${left}%`, width: `${right - left}%` });
}

/** Leaves equal children alone, so that an update does not take away the reader's selection. */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

export const count = (number) => number.toLocaleString("en");

export function span(seconds) {
  const minutes = Math.max(Math.round(seconds / 60), 0);
  const [days, hours] = [Math.floor(minutes / 1440), Math.floor(minutes / 60) % 24];
  const part = (amount, unit) => (amount ? amount + unit : "");
  const text = days ? `${days}d${part(hours, "h")}` : part(hours, "h") + part(minutes % 60, "m");
  return text || "<1m";
}
