// Numbers, amounts and times as text.

import { make } from "./dom.js";

export const count = (number) => number.toLocaleString("en");

export function span(seconds) {
  const minutes = Math.max(Math.round(seconds / 60), 0);
  const [days, hours] = [Math.floor(minutes / 1440), Math.floor(minutes / 60) % 24];
  const part = (amount, unit) => (amount ? amount + unit : "");
  const text = days ? `${days}d${part(hours, "h")}` : part(hours, "h") + part(minutes % 60, "m");
  return text || "<1m";
}

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A resource without its model: pods ask for `nvidia.com/gpu`, and queues count `nvidia.com/gpu@H100` too. */
export const unscoped = (resource) => resource.split("@")[0];

export function amount(resource, value) {
  const rounded = (number) => count(Math.round(number * 100) / 100);
  if (resource === "cpu") return rounded(value / 1000);
  return /^(memory|ephemeral-storage|hugepages-)/.test(resource) ? `${rounded(value / 2 ** 30)}Gi` : count(value);
}

const LOCAL = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

/** A moment in local time, or as the given text. Its tooltip has the exact time. */
export function moment(time, text) {
  const date = new Date(typeof time === "string" ? time : time * 1000);
  const exact = date.toISOString().replace(/\.\d+/, "");
  return Object.assign(make("time", "", text ?? LOCAL.format(date)), { dateTime: exact, title: exact });
}

export function expected(start, now) {
  if (!start) return "";
  const basis = start.basis === "predicted" ? "predicted" : "by stated lengths";
  return make("span", "", moment(start.time), `, in ${span(Date.parse(start.time) / 1000 - now)}, ${basis}`);
}
