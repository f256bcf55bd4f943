// Keeps a page current by fetching it again and changing only what differs, so that focus, selection, scrolling and
// opened details stay. The button in the header says how old the page is, and why. Every page works without this.

const PAUSE_MS = 2000;
const LATE_MS = 3000;
const GIVE_UP_MS = 30_000;
const button = document.getElementById("live");
const main = document.querySelector("main");

let paused = sessionStorage.getItem("paused") === "true";
let updatedAt = Date.now();
let trouble = "";
let pending = null;

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("[data-copy]")) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.nodeName === "FORM" && old.contains(document.activeElement)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    // Moving an element would take its focus or selection away, so the others move around it.
    if (kept && (kept === next || (kept.nodeType === Node.ELEMENT_NODE && isInUse(kept)))) next = kept.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

function age(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  return seconds < 120 ? `${seconds}s` : seconds < 7200 ? `${Math.floor(seconds / 60)}m` : `${Math.floor(seconds / 3600)}h`;
}

function show() {
  const lag = Number(main.dataset.lag);
  const isLate = pending && Date.now() - pending.since > LATE_MS;
  const why = trouble || (isLate ? "No answer" : lag > LATE_MS ? "Catching up" : "");
  button.dataset.state = paused ? "paused" : why ? "late" : "live";
  button.textContent = `${paused ? "Paused" : why || "Live"} · ${age(Date.now() - updatedAt + lag)} old`;
}

// Returns how long it took. A newer request ends an older one, so answers cannot overtake each other.
async function refresh() {
  pending?.controller.abort();
  const request = { since: Date.now(), controller: new AbortController() };
  pending = request;
  // The last page of a session goes on into the pages that come after it.
  const address = new URL(location.href);
  if (main.dataset.follow) address.searchParams.set("follow", main.dataset.follow);
  try {
    const signal = AbortSignal.any([request.controller.signal, AbortSignal.timeout(GIVE_UP_MS)]);
    const response = await fetch(address, { signal });
    if (response.status === 401) location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const parts = page.querySelectorAll("[data-live]");
    if (response.status >= 500 || parts.length < 2) {
      trouble = `Error ${response.status}`;
    } else {
      document.querySelectorAll("[data-live]").forEach((part, index) => morph(part, parts[index]));
      document.title = page.title;
      [updatedAt, trouble] = [Date.now(), ""];
    }
  } catch (error) {
    if (error.name !== "AbortError") trouble = error.name === "TimeoutError" ? "No answer" : "No connection";
  }
  if (pending === request) pending = null;
  show();
  return Date.now() - request.since;
}

// A page that is slow to make is asked for less often, so that watching it does not hold up the collector.
async function follow() {
  for (let took = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, trouble ? PAUSE_MS : Math.min(PAUSE_MS + 3 * took, 10_000)));
    took = paused || document.hidden || pending ? 0 : await refresh();
  }
}

// Choosing a span, or showing all of a text, keeps the place on a long page.
async function followInPlace(event) {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const anchor = link.closest("[data-key]");
  const top = anchor.getBoundingClientRect().top;
  history.replaceState(null, "", link.href);
  await refresh();
  if (anchor.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

if (button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    paused = !paused;
    sessionStorage.setItem("paused", paused);
    if (!paused) refresh();
    show();
  });
  document.addEventListener("click", followInPlace);
  document.addEventListener("visibilitychange", () => paused || document.hidden || refresh());
  setInterval(show, 1000);
  show();
  follow();
}
