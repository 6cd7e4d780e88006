// The confirmed-answer protocol. Streamlit drops a trigger that arrives during a rerun, so one message is kept
// in flight and sent again until the server says that it is committed. Only then does the next case appear.

const RESEND_MS = 400;
const STALLED_MS = 3000;
const RELOAD_MS = 10000;

class Outbox {
  constructor(onStall, signal) {
    Object.assign(this, { onStall, pending: null });
    signal.addEventListener("abort", () => this.clear());
    const guard = (event) => this.pending?.kind === "answer" && !this.reloading && event.preventDefault();
    addEventListener("beforeunload", guard, { signal });
  }

  // An answer outlives a reload of its tab, and is sent on only for the reader who gave it.
  openFor(reader) {
    const key = `medssl answer of ${reader}`;
    if (key === this.key) return;
    clearInterval(this.timer);
    Object.assign(this, { key, pending: null });
    const kept = JSON.parse(sessionStorage.getItem(key));
    if (kept) this.send(kept);
  }

  // `this.transmit` is set anew at every render.
  send(message) {
    Object.assign(this, { pending: message, since: performance.now(), refused: false, ticks: 0 });
    if (message.kind === "answer") sessionStorage.setItem(this.key, JSON.stringify(message));
    this.transmit(message);
    this.timer = setInterval(() => this.resend(), RESEND_MS);
  }

  async resend() {
    const message = this.pending;
    const waited = performance.now() - this.since;
    // Each resend costs the server a rerun, so the gaps double up to 3.2 s. At a fixed rate, a room of readers
    // would keep a server that had fallen behind from ever catching up.
    const tick = ++this.ticks;
    if (tick === 1 || tick === 3 || tick % 8 === 7) this.transmit(message);
    if (this.refused || waited < (message.kind === "slice" ? 3 * RELOAD_MS : STALLED_MS)) return;
    const status = await fetch("/_stcore/health").then(
      ({ status }) => status,
      () => 0,
    );
    if (message !== this.pending) return;
    this.onStall(
      status === 401
        ? "sign in again in another tab, and keep this one"
        : "the server is not answering. Still trying",
    );
    // After a long break the socket can join a new session that has no viewer. Only a reload mends that.
    if (status === 200 && waited > RELOAD_MS && !this.reloading) {
      this.reloading = true;
      location.reload();
    }
  }

  // Returns the message that `confirmed` settles, if it is the one in flight.
  settle(confirmed, problem) {
    const message = this.pending;
    if (message?.operation === confirmed) return (this.clear(), message);
    // A refused answer is still tried again, but a reload must be able to leave it behind.
    if ((this.refused = Boolean(problem))) sessionStorage.removeItem(this.key);
    return null;
  }

  clear() {
    clearInterval(this.timer);
    sessionStorage.removeItem(this.key);
    this.pending = null;
  }
}
