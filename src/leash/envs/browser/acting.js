// Functions that act on listed nodes. One that cannot do its job returns the reason as a string.

const GONE = "is no longer on the page";
const COVERED = "is covered by something else";

function contains(ancestor, node) {
  while (node && node !== ancestor) node = parentOf(node);
  return Boolean(node);
}

// Whether a click that lands on `hit` goes to `node`. Text in a slot is hit as the slot's host.
function clickReaches(hit, node) {
  if (!hit || contains(node, hit)) return Boolean(hit);
  return real && (hit === node.getRootNode().host || hit.closest("label")?.control === node);
}

// Where the content of a frame or canvas begins.
function insetOf(node, style = getComputedStyle(node)) {
  const { x, y } = node.getBoundingClientRect();
  return [
    x + node.clientLeft + parseFloat(style.paddingLeft),
    y + node.clientTop + parseFloat(style.paddingTop),
  ];
}

function focused() {
  let node = document.activeElement;
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement;
  return node;
}

// A point at which a click reaches the node.
function clickPoint(index) {
  const node = pageState.nodes[index];
  if (!node?.isConnected) return GONE;
  node.scrollIntoViewIfNeeded();
  for (const box of node.getClientRects()) {
    for (const across of [0.5, 0.25, 0.75, 0.05, 0.95]) {
      for (const down of [0.5, 0.25, 0.75, 0.05, 0.95]) {
        const [x, y] = [box.x + across * box.width, box.y + down * box.height];
        if (clickReaches(node.getRootNode().elementFromPoint(x, y), node)) return [x, y];
      }
    }
  }
  return COVERED;
}

// A point inside a listed frame, as the point of this document that lies over it.
function throughFrame(index, [x, y]) {
  const node = pageState.nodes[index];
  if (!node?.isConnected) return GONE;
  const [left, top] = insetOf(node);
  const scale = node.getBoundingClientRect().width / node.offsetWidth;
  const point = [left + x * scale, top + y * scale];
  return node.getRootNode().elementFromPoint(...point) === node ? point : COVERED;
}

function dispatchChange(node) {
  node.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  node.dispatchEvent(new Event("change", { bubbles: true }));
}

// Focuses a field and selects its content, so that typing replaces it. Returns false if the text
// has been set directly and needs no keys.
function prepareField(index, text) {
  const node = pageState.nodes[index];
  if (!node?.isConnected) return GONE;
  if (real && (node.matches(":disabled") || node.readOnly)) return "cannot be changed";
  node.focus();
  if (real && /^(date|time|month|week|datetime-local|color|range)$/.test(node.type)) {
    // Keys would fill these part by part, in an order that depends on the locale.
    const trial = Object.assign(node.cloneNode(), { value: text });
    if (trial.value !== text) return `takes a ${node.type} in HTML's own form, such as 2030-12-31`;
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(node, text);
    dispatchChange(node);
    return false;
  }
  if (real && !node.matches(":read-write")) return "is not a field to type in";
  if (node.select) node.select();
  else if (real) getSelection().selectAllChildren(node);
  return true;
}

function choose(index, position) {
  const node = pageState.nodes[index];
  const option = node?.isConnected && node.options[position];
  if (!option) return GONE;
  if (node.matches(":disabled") || option.matches(":disabled")) return "does not allow that choice";
  // Only one option can be named at a time, so on a real page choices add up, or toggle off.
  if (real && node.multiple) option.selected = !option.selected;
  else node.selectedIndex = position;
  dispatchChange(node);
}

// Hides the focused field's value from now on. Returns false if no field has the focus.
function markFocusedFieldSensitive() {
  const node = focused();
  if (!node?.matches(":read-write")) return false;
  pageState.sensitive.add(node);
  // Copying is blocked, or the value could be carried to another site.
  for (const kind of ["copy", "cut", "dragstart"]) {
    node.addEventListener(kind, (event) => event.preventDefault());
  }
  return true;
}

// Resolves once the document has stopped changing and moving, or after `limit` milliseconds.
async function waitUntilStable(quiet, limit) {
  const start = performance.now();
  let changed = start;
  const note = () => (changed = performance.now());
  const observer = new MutationObserver(note);
  observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  addEventListener("scroll", note, true);
  const endsSoon = (animation) =>
    animation.playState === "running" && animation.effect?.getComputedTiming().endTime < limit;
  do {
    await new Promise((resolve) => { requestAnimationFrame(resolve); setTimeout(resolve, 250); });
    await new Promise((resolve) => setTimeout(resolve, quiet / 2));
    if (document.getAnimations().some(endsSoon)) note();
  } while (performance.now() - changed < quiet && performance.now() - start < limit);
  observer.disconnect();
  removeEventListener("scroll", note, true);
}
