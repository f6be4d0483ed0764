// Reservations on a time line: how long each gang has waited, and when it should start.

import { link } from "./address.js";
import { colourOf } from "./colours.js";
import { byId, fill, make, piece, styled } from "./dom.js";
import { counted, moment, span } from "./format.js";

const STEPS = [5, 15, 30, 60, 120, 240, 480, 1440, 4320, 10080].map((minutes) => minutes * 60);
const MOST_STEPS = 6;

export function drawReservations(reservations, time) {
  if (!reservations.length) {
    fill(byId("reservations"), [make("p", "faint", "No room is being held. A gang that waits long for room gets a reservation.")]);
    return;
  }
  const ahead = Math.max(...reservations.map(({ start, runs }) => (start ? start + (runs ?? 0) - time : 0)), 900);
  const step = STEPS.find((each) => each * MOST_STEPS >= ahead) ?? STEPS.at(-1);
  const steps = Math.min(Math.ceil(ahead / step), MOST_STEPS);
  // The past gets one step, however long the wait has been.
  const place = (when) => ((when - time) / step + 1) / (steps + 1);
  const row = ({ name, queue, since, start, runs, nodeCount }) => {
    const pieces = [piece("waited", place(since), place(time))];
    pieces.push(start ? piece("held", place(time), place(start)) : piece("held open", place(time), 1));
    if (start && runs) pieces.push(piece("used", place(start), place(start + runs)));
    const when = start ? moment(start, `should start within ${span(start - time)}`) : "start not known";
    const words = make("small", "", `${counted(nodeCount, "node")}, `, when);
    const track = make("div", "track", ...pieces, piece("share", place(time)));
    return styled(make("div", "reservation", link("gang", name), words, track), { "--colour": colourOf(queue) });
  };
  const ticks = Array.from({ length: steps + 1 }, (_, index) => {
    const tick = piece("", place(time + index * step));
    tick.append(make("span", "", index ? `+${span(index * step)}` : "now"));
    return tick;
  });
  const soonest = reservations.toSorted((a, b) => (a.start ?? Number.MAX_VALUE) - (b.start ?? Number.MAX_VALUE));
  fill(byId("reservations"), [make("div", "axis", ...ticks), ...soonest.map(row)]);
}
