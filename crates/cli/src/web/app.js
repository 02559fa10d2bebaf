// @ts-check
// Keeps the page current, and sends its forms to the API. The server renders everything.

const headers = { authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };
const REFRESH_MS = 150;

/** @param {string} id @returns {HTMLElement} */
const element = (id) => document.getElementById(id) ?? document.createElement("span");

/** @param {string} message */
function complain(message) {
  element("alert").textContent = message;
  element("alert").hidden = !message;
}

/** What a person has typed, opened or focused survives the swap. @param {HTMLElement} fresh */
function swap(fresh) {
  const main = element("main");
  const stops = () => [...main.querySelectorAll("a, button, input, select, textarea, summary, [tabindex]")];
  const focused = document.activeElement;
  const isSame = (/** @type {Element} */ other) =>
    other.cloneNode().isEqualNode(focused?.cloneNode() ?? null) &&
    other.closest("form")?.dataset.post === focused?.closest("form")?.dataset.post;
  const kept = [...main.querySelectorAll("input[id], select[id], textarea[id], details[id]")];
  main.replaceChildren(...fresh.childNodes);
  for (const old of kept) {
    const twin = document.getElementById(old.id);
    if (old instanceof HTMLDetailsElement) twin?.toggleAttribute("open", old.open);
    else twin?.replaceWith(old);
  }
  const again = stops().find(isSame);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

let shown = "";
let isDue = false;
let isBusy = false;

async function refresh() {
  isDue = true;
  if (isBusy) return;
  isBusy = true;
  try {
    while (isDue) {
      isDue = false;
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      const fresh = page.getElementById("main");
      if (fresh && fresh.innerHTML !== shown) {
        shown = fresh.innerHTML;
        document.title = page.title;
        swap(fresh);
      }
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
  } finally {
    isBusy = false;
  }
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const body = JSON.stringify(Object.fromEntries(new FormData(form, event.submitter)));
  try {
    const answer = await (await fetch(form.dataset.post ?? "", { method: "POST", headers, body })).json();
    complain(answer.ok ? "" : [answer.message, answer.hint].filter(Boolean).join("; "));
    if (answer.ok) form.reset();
  } catch {
    complain("lanelog cannot be reached. Is `lanelog serve web` still running?");
  }
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.metaKey || event.ctrlKey || document.activeElement instanceof HTMLPreElement) return;
  if (event.key === "ArrowLeft") element("previous").click();
  if (event.key === "ArrowRight") element("next").click();
});

const root = document.documentElement.dataset;
root.theme = localStorage.getItem("theme") ?? "";
element("theme").addEventListener("click", () => {
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
});

// A browser allows a site six connections, so a tab that is out of sight lets go of its stream.
/** @type {EventSource | undefined} */
let stream;
let seen = document.body.dataset.seq;
function follow() {
  stream?.close();
  if (document.hidden || !document.getElementById("live")) return;
  stream = new EventSource(`/events${location.search.replace(/after=\d+&/, "")}&after=${seen}`);
  const say = (/** @type {string} */ state) => () => {
    element("live").textContent = element("live").dataset.state = state;
  };
  stream.onopen = say("live");
  stream.onerror = say("reconnecting");
  stream.onmessage = (event) => {
    seen = event.lastEventId;
    refresh().catch(say("reconnecting"));
  };
}
shown = element("main").innerHTML;
document.addEventListener("visibilitychange", follow);
follow();
