// What the viewer and the marker share. ui/viewer/protocol.py is the other half.

const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const following = (list, item) => list[(list.indexOf(item) + 1) % list.length];

// These write only what has changed. The browser would lay the same text out again, and a screen reader read it out.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function press(button, pressed) {
  const value = String(Boolean(pressed));
  if (button.getAttribute("aria-pressed") !== value) button.setAttribute("aria-pressed", value);
}

// A subclass has `planes` and `scroll(steps)`.
class ImageScreen {
  // `whenStalled` begins the status of a message that gets no reply.
  constructor(root, whenStalled) {
    this.root = root;
    this.life = new AbortController();
    this.look = { window: null, slabMm: 0, marker: false };
    this.outbox = new Outbox((advice) => this.say(`${whenStalled}: ${advice}.`, true), this.life.signal);
    // This listens before the screen's own keys do, since they would take Shift and an arrow for the arrow alone.
    this.crosshair = new Crosshair(this, this.life.signal);
    this.looking = {
      l: () => (this.look.window = WINDOWS.l),
      t: () => (this.look.window = WINDOWS.t),
      p: () => (this.look.slabMm = following(SLABS_MM, this.look.slabMm)),
      c: () => Object.assign(this.look, { window: null, slabMm: 0 }) && this.planes.reset(),
      "+": () => this.planes.zoomBy(1.25),
      "-": () => this.planes.zoomBy(0.8),
      arrowup: () => this.scroll(1),
      arrowdown: () => this.scroll(-1),
    };
  }

  // Streamlit calls a component at every rerun, but the element, and so the screen, lasts until the page is left.
  // This gives the screen to `update`, and returns the function by which Streamlit ends it.
  static mount(parentElement, header, update) {
    const root = parentElement.querySelector(".viewer");
    update((root.screen ??= new this(root, header)));
    return () => {
      root.screen?.life.abort();
      root.screen = null;
    };
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  say(text, isProblem = false) {
    this.find(".status").textContent = text;
    this.find(".status").classList.toggle("problem", isProblem);
  }

  // This stays only until the reader has acted on it.
  advise(text, isProblem = false) {
    this.say(text, isProblem);
    this.complaint = text;
  }

  complain(text) {
    this.advise(text, true);
  }

  withdrawComplaint() {
    if (this.find(".status").textContent === this.complaint) this.say("");
  }
}
