// @ts-check
// Follows the log, and says so when it cannot.

import { rescuing } from "./drafts.js";
import { guarded } from "./guard.js";
import { morph } from "./morph.js";
import { announceContent, element, onContent, show, token } from "./page.js";

const LEAST_PAUSE_MS = 150;
/** A process that dies writes no event, so work under way is looked at this often. */
const LOOK_MS = 3000;
const RETRY_MS = 2000;
const OFFLINE = {
  stopped:
    "lanelog has stopped, so this page is out of date. Run `lanelog serve web`, and open the address that it prints.",
  restarted: "lanelog was started again, with a new address. Open the one that `lanelog serve web` printed.",
};

/** @param {"live" | keyof typeof OFFLINE} state */
function report(state) {
  element("live").textContent = state === "live" ? "live" : "not connected";
  element("live").dataset.state = state;
  show("offline", state === "live" ? "" : OFFLINE[state]);
}

/** @param {number} ms @returns {Promise<void>} */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Nothing moves between a press and its release, or the click would be lost. */
let released = Promise.resolve();
document.addEventListener("pointerdown", () => {
  /** @type {Promise<void>} */
  const release = new Promise((resolve) => {
    for (const name of ["pointerup", "pointercancel"]) {
      document.addEventListener(name, () => setTimeout(resolve), { once: true });
    }
  });
  // A menu that opens under the pointer keeps the release to itself.
  released = Promise.race([release, pause(LOOK_MS)]);
});

let shown = "";
let isDue = false;
let isBusy = false;

async function update() {
  const answer = await fetch(location.href);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const fresh = page.getElementById("main");
  if (!fresh || fresh.innerHTML === shown) return;
  await released;
  shown = fresh.innerHTML;
  document.title = page.title;
  rescuing(() => guarded(() => morph(element("main"), fresh)));
  announceContent();
}

export async function refresh() {
  isDue = true;
  if (isBusy) return;
  isBusy = true;
  while (isDue) {
    isDue = false;
    const began = performance.now();
    // If the server has gone, the stream tells of that.
    await update().catch(console.debug);
    await pause(Math.max(LEAST_PAUSE_MS, performance.now() - began));
  }
  isBusy = false;
}

/** @type {EventSource | undefined} */
let stream;
let seen = document.body.dataset.seq;

/** The stream's own error does not say whether the server is gone, or has another token. */
async function recover() {
  stream?.close();
  const answer = await fetch(`/sessions?limit=1&token=${token}`).catch(() => undefined);
  if (answer?.status === 401) return report("restarted");
  if (!answer) report("stopped");
  setTimeout(connect, RETRY_MS);
}

function connect() {
  stream?.close();
  // A browser allows a site six connections, so a tab that is out of sight lets go of its stream.
  if (document.hidden) return;
  stream = new EventSource(`/events?token=${token}&after=${seen}`);
  stream.onopen = () => report("live");
  stream.onerror = recover;
  stream.onmessage = (event) => {
    seen = event.lastEventId;
    void refresh();
  };
}

export function follow() {
  onContent(() => {
    const address = document.getElementById("session")?.dataset.address;
    if (address) history.replaceState(null, "", address + location.hash);
  });
  if (!document.getElementById("live")) return;
  document.addEventListener("visibilitychange", connect);
  setInterval(() => {
    if (stream?.readyState === EventSource.OPEN && document.querySelector(".busy")) void refresh();
  }, LOOK_MS);
  connect();
}
