// @ts-check
// Brings a page up to date by changing only what differs. An element that stays is the same element,
// so a click on it counts, and it keeps its focus, its scrolling and what was typed into it.

/** These belong to the person or to a script, and not to the server. */
const KEPT_ATTRIBUTES = new Set(["open", "aria-disabled", "data-outcome"]);

/** @param {Node} node @returns {string} */
const idOf = (node) => (node instanceof Element ? node.id : "");

/** @param {Element} old @param {Element} fresh */
function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT_ATTRIBUTES.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !KEPT_ATTRIBUTES.has(name)) old.setAttribute(name, value);
  }
}

/** @param {ChildNode} old @param {ChildNode} fresh @returns {ChildNode} whichever is in the page now */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  // A script fills an element that has a key. While the key is the same, so is its subject.
  if (fresh.hasAttribute("data-key")) {
    if (old.getAttribute("data-key") === fresh.getAttribute("data-key")) return old;
    old.replaceWith(fresh);
    return fresh;
  }
  copyAttributes(old, fresh);
  if (old.hasAttribute("data-queue")) updateQueue(old, fresh);
  else morph(old, fresh);
  return old;
}

/** A card that is gone leaves its room behind, so that no other slides under the pointer.
 * @param {HTMLElement} card */
function settle(card) {
  const hadFocus = card.contains(document.activeElement);
  const { height } = card.getBoundingClientRect();
  const note = document.createElement("p");
  const subject = card.querySelector("a.strong");
  note.append(subject ?? "", `: ${card.dataset.outcome ?? "This no longer waits for you."}`);
  const rest = document.createElement("div");
  rest.className = "card settled";
  rest.style.minHeight = `${height}px`;
  rest.tabIndex = -1;
  rest.append(note);
  card.replaceWith(rest);
  if (hadFocus) rest.focus({ preventScroll: true });
}

/** Cards keep their places, and new ones come last. @param {Element} old @param {Element} fresh */
function updateQueue(old, fresh) {
  const arrivals = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of Array.from(old.children)) {
    const twin = arrivals.get(card.id);
    arrivals.delete(card.id);
    if (twin) update(card, twin);
    else if (card.id && card instanceof HTMLElement) settle(card);
  }
  old.append(...arrivals.values());
}

/** Gives `old` the children of `fresh`. @param {Element} old @param {Element} fresh */
export function morph(old, fresh) {
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(idOf));
  const byId = new Map([...old.childNodes].filter(idOf).map((child) => [idOf(child), child]));
  // These go first, so that nothing which stays has to be moved past them.
  for (const [id, child] of byId) if (!wanted.has(id)) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    const isLikeNext = next && !idOf(next) && next.nodeName === child.nodeName;
    const twin = idOf(child) ? byId.get(idOf(child)) : isLikeNext ? next : undefined;
    while (twin && next && next !== twin && !idOf(next)) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (twin !== next || !twin) old.insertBefore(twin ?? child, next);
    next = (twin ? update(twin, child) : child).nextSibling;
  }
  while (next) {
    const passed = next;
    next = next.nextSibling;
    passed.remove();
  }
}
