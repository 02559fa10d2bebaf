// @ts-check
// A button that has just appeared or moved rests for a moment, and looks so. A click that comes that
// soon was aimed at whatever was there before.

import { all } from "./page.js";

const REST_MS = 700;
/** A shift of fewer pixels leaves the pointer on the same button. */
const HARMLESS_SHIFT = 8;

/** @type {WeakMap<HTMLElement, number>} */
const timers = new WeakMap();

/** @param {HTMLElement} button */
export const isResting = (button) => button.ariaDisabled === "true";

/** @param {HTMLElement} button @param {Promise<unknown>} work The rest is counted from its end. */
export async function rest(button, work = Promise.resolve()) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  await work;
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), REST_MS));
}

/** @returns {Map<HTMLElement, DOMRect>} */
function places() {
  return new Map(all("form[data-post] button").map((button) => [button, button.getBoundingClientRect()]));
}

/** @param {() => void} change */
export function guarded(change) {
  const before = places();
  change();
  for (const [button, now] of places()) {
    const then = before.get(button);
    if (!then || Math.hypot(now.x - then.x, now.y - then.y) > HARMLESS_SHIFT) void rest(button);
  }
}
