// The confirmed-answer protocol. Streamlit drops a trigger that arrives during a rerun, so one message is kept
// in flight and sent again until the server says that it is committed. Only then does the next case appear.

const RESEND_MS = 400;
const STALLED_MS = 3000;

class Outbox {
  constructor(onStall, signal) {
    this.onStall = onStall;
    this.pending = null;
    signal.addEventListener("abort", () => clearInterval(this.timer));
    addEventListener("beforeunload", (event) => this.pending?.kind === "answer" && event.preventDefault(), { signal });
  }

  // `this.transmit` is set anew at every render.
  send(message) {
    const since = performance.now();
    this.pending = message;
    this.transmit(message);
    this.timer = setInterval(() => {
      if (performance.now() - since > STALLED_MS) this.onStall(message);
      this.transmit(message);
    }, RESEND_MS);
  }

  // Returns the message that `confirmed` settles, if it is the one in flight.
  settle(confirmed) {
    const message = this.pending;
    if (!message || message.operation !== confirmed) return null;
    clearInterval(this.timer);
    this.pending = null;
    return message;
  }
}
