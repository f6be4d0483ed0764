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

/** Changes only what differs, so that an update takes away neither the reader's selection nor the focus. */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (child.hasChildNodes() && old.cloneNode().isEqualNode(child.cloneNode())) fill(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}
