// The confirmed-answer protocol. A message or its reply can be lost on the way, so one message is kept
// in flight and sent again until the server says that it is committed. Only then does the next case appear.

const RESEND_MS = 400;
const STALLED_MS = 3000;
const RELOAD_MS = 10000;

// What the page's components and tab.js share. Each component is a module of its own, so it lives on the window:
// under a symbol, since any heading's id is a property of the window too.
const shared = (window[Symbol.for("medssl")] ??= {
  tab: null,
  outbox: null,
  held: null,
  reply: null,
  beforeReload: null,
  reloading: false,
});
const answerKey = (reader) => `medssl answer of ${reader}`;
const heldKey = (reader) => `medssl case of ${reader}`;

// The HTTP status of the server's health check, or 0 if it cannot be reached.
function serverStatus() {
  return fetch(STREAMLIT.healthPath, { signal: AbortSignal.timeout(RELOAD_MS) }).then(
    ({ status }) => status,
    () => 0,
  );
}

// What is unsent or unconfirmed is in sessionStorage, so this reload needs no warning.
function loadAfresh(path = location.pathname) {
  if (shared.reloading) return;
  shared.reloading = true;
  location.replace(path);
}

// What this tab had open on this page before it was reloaded: an `id` and a `draft`, or neither.
function heldBeforeReload(reader) {
  const held = JSON.parse(sessionStorage.getItem(heldKey(reader)));
  return (shared.beforeReload ??= held?.page === location.pathname ? held : {});
}

class Outbox {
  constructor(onStall, signal) {
    Object.assign(this, { onStall, pending: null, next: null });
    shared.outbox = this;
    // An unsent answer stays in sessionStorage, where tab.js finds it.
    signal.addEventListener("abort", () => {
      clearInterval(this.timer);
      this.pending = this.next = null;
      if (shared.outbox === this) shared.outbox = null;
    });
    const guard = (event) => this.newest?.kind === "answer" && !shared.reloading && event.preventDefault();
    addEventListener("beforeunload", guard, { signal });
  }

  get newest() {
    return this.next ?? this.pending;
  }

  // Names what is open, or null. tab.js gives its `id` to any new session, and keeps its `draft()` over a reload.
  hold(open) {
    shared.held = open && { ...open, page: location.pathname };
  }

  // An answer outlives a reload of its tab, and is sent on only for the reader who gave it.
  openFor(reader) {
    const key = answerKey(reader);
    if (key === this.key) return;
    clearInterval(this.timer);
    Object.assign(this, { key, pending: null, next: null });
    const kept = JSON.parse(sessionStorage.getItem(key));
    if (kept) this.send(kept);
  }

  // The screen sets `this.transmit`, and may set `this.isAnswered` to say that a reply is on its way in.
  send(message) {
    Object.assign(this, { pending: message, since: performance.now(), upSince: null, refused: false, ticks: 0 });
    this.keep(message);
    this.transmit(message);
    this.timer = setInterval(() => this.resend(), RESEND_MS);
  }

  // Behind a message in flight, this one waits for `sendNext`.
  sendInTurn(message) {
    if (!this.pending) return this.send(message);
    this.next = message;
    this.keep(message);
  }

  sendNext() {
    const { next } = this;
    this.next = null;
    if (next) this.send(next);
  }

  keep(message) {
    if (message.kind === "answer") sessionStorage.setItem(this.key, JSON.stringify(message));
  }

  async resend() {
    const message = this.pending;
    if (this.isAnswered?.(message)) return;
    const waited = performance.now() - this.since;
    // Each resend is work for the server, so the gaps double up to 3.2 s. At a fixed rate, a room of readers
    // would keep a server that had fallen behind from ever catching up.
    const tick = ++this.ticks;
    if (tick === 1 || tick === 3 || tick % 8 === 7) this.transmit(message);
    const onlyAsks = ["slice", "outline"].includes(this.newest.kind);
    if (this.refused || waited < (onlyAsks ? 3 * RELOAD_MS : STALLED_MS)) return;
    const status = await serverStatus();
    if (message !== this.pending) return;
    this.onStall("the server is not answering. Still trying");
    // A socket can be dead without the browser knowing, and only a reload mends that. It waits until the server
    // has been answering for a while, since a reload on a network that comes and goes leaves a blank page.
    this.upSince = status === 200 ? (this.upSince ?? performance.now()) : null;
    if (this.upSince && performance.now() - this.upSince > RELOAD_MS) loadAfresh();
  }

  // Returns the message that `confirmed` settles, if it is the one in flight.
  settle(confirmed, problem) {
    const message = this.pending;
    if (message?.operation === confirmed) return (this.clear(), message);
    // A refused answer is still tried again, but a reload must be able to leave it behind.
    if ((this.refused = Boolean(problem))) sessionStorage.removeItem(this.key);
    return null;
  }

  // Stops sending the answer that has this `attempt`, and returns it, if it is the one in flight.
  takeBack(attempt) {
    const message = this.pending;
    return message?.attempt === attempt ? (this.clear(), message) : null;
  }

  clear() {
    clearInterval(this.timer);
    sessionStorage.removeItem(this.key);
    this.pending = null;
  }
}
