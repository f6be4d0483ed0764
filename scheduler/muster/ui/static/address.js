// All that the reader has chosen is in the address, so that it can be reloaded and sent: #/gang/team/train?resource=cpu

import { make } from "./dom.js";

const VIEWS = ["gang", "queue", "node"];

export function address() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, view, ...parts] = path.split("/");
  const known = VIEWS.includes(view);
  return { path, view: known ? view : "cluster", name: known ? parts.join("/") : "", options: new URLSearchParams(query) };
}

const join = (path, options) => `#${path || "/"}${options.size ? `?${options}` : ""}`;

/** The present address, with these options changed. An empty value removes its option. */
export function changed(changes) {
  const { path, options } = address();
  for (const [key, value] of Object.entries(changes)) value ? options.set(key, value) : options.delete(key);
  return join(path, options);
}

/** The address of another view. Only the resource carries over. */
export function addressOf(path) {
  const resource = address().options.get("resource");
  return join(path, new URLSearchParams(resource ? { resource } : {}));
}

export const anchor = (href, ...children) => Object.assign(make("a", "", ...children), { href });
export const link = (view, name, text = name) => anchor(addressOf(`/${view}/${name}`), text);
