// The reading screen: choose, then Enter. Users' text is written only with textContent.

// Reading time stops while the tab is hidden.
class Stopwatch {
  constructor(signal) {
    this.restart();
    document.addEventListener("visibilitychange", () => this.lap(), { signal });
  }

  restart() {
    Object.assign(this, { seconds: 0, since: performance.now(), running: !document.hidden });
  }

  lap() {
    const seconds = this.seconds + (this.running ? (performance.now() - this.since) / 1000 : 0);
    this.restart();
    return (this.seconds = seconds);
  }
}

class Viewer {
  constructor(root, { classes, reasons }) {
    this.root = root;
    this.classes = classes.map(([name]) => name);
    this.reasons = reasons;
    this.life = new AbortController();
    const { signal } = this.life;
    this.planes = new Planes(this.find(".planes"), signal);
    this.outbox = new Outbox(() => this.problem || this.say("Not saved yet: the server is not answering. Still trying.", true), signal);
    this.stopwatch = new Stopwatch(signal);
    this.find(".choices").replaceChildren(...classes.map(([name, colour], number) => this.classButton(name, colour, number)));
    this.actions = {
      s: () => this.chooseSkip(),
      enter: () => this.confirm(),
      escape: () => this.choose(null),
      l: () => this.adjust({ window: "lung" }),
      t: () => this.adjust({ window: "soft" }),
      m: () => this.adjust({ marker: !this.planes.marker }),
      c: () => this.planes.recentre(),
      arrowleft: () => this.planes.activate(this.planes.active - 1),
      arrowright: () => this.planes.activate(this.planes.active + 1),
      arrowup: () => this.planes.scroll(1),
      arrowdown: () => this.planes.scroll(-1),
    };
    this.classes.slice(0, 10).forEach((label, number) => (this.actions[(number + 1) % 10] = () => this.choose({ label })));
    const keys = { ".skip": "s", ".confirm": "enter", "[data-window=lung]": "l", "[data-window=soft]": "t", "[data-tool=marker]": "m", "[data-tool=centre]": "c" };
    for (const [selector, key] of Object.entries(keys)) this.find(selector).onclick = this.actions[key];
    // A click leaves the focus where it was, so that Enter still means "confirm".
    root.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault(), { signal });
    addEventListener("keydown", (event) => this.onKey(event), { signal, capture: true });
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  classButton(label, colour, number) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    if (number < 10) button.append(Object.assign(document.createElement("kbd"), { textContent: (number + 1) % 10 }), " ");
    button.append(label);
    button.style.setProperty("--colour", colour);
    button.onclick = () => this.choose({ label });
    return button;
  }

  onKey(event) {
    const typing = event.composedPath()[0].matches?.("input, textarea, select, [contenteditable]");
    // By position, because on some layouts the number row gives digits only with Shift.
    const key = /^Digit\d$/.test(event.code) ? event.code.at(-1) : event.key?.toLowerCase();
    if (!this.showing || typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(this.actions, key)) return;
    // With nothing chosen, Enter belongs to whichever link or button has the focus.
    if (key === "enter" && !this.choice && !event.repeat) return;
    event.preventDefault();
    event.stopPropagation();
    // A held key may scroll, but never answer.
    if (!event.repeat || key === "arrowup" || key === "arrowdown") this.actions[key]();
  }

  choose(choice) {
    if (this.outbox.pending) return;
    this.choice = choice;
    this.refresh();
  }

  chooseSkip() {
    this.choose({ reason: this.reasons[(this.reasons.indexOf(this.choice?.reason) + 1) % this.reasons.length] });
  }

  confirm() {
    if (!this.choice || this.outbox.pending) return;
    const { id, case: number } = this.showing;
    this.outbox.send({ showing: id, case: number, seconds: this.stopwatch.lap(), ...this.choice });
    this.say("Saving…");
    this.refresh();
  }

  adjust(settings) {
    Object.assign(this.planes, settings).draw();
    this.refresh();
  }

  say(text, isProblem = false) {
    this.find(".status").textContent = text;
    this.find(".status").classList.toggle("problem", isProblem);
  }

  receive({ showing, confirmed, problem, tally }, voxels) {
    const saved = this.outbox.settle(confirmed);
    this.problem = problem;
    if (problem) this.say(`Not saved. ${problem}`, true);
    if (this.outbox.pending) return;
    if (saved) this.say(`Saved: ${this.showing.caseId} ${saved.label ? `is ${saved.label}` : "was skipped"}.`);
    // A reconnection shows the same case again, and must not undo the reader's scrolling or choice.
    const isNew = saved || showing?.case !== this.showing?.case;
    this.showing = showing;
    this.root.hidden = !showing;
    if (!showing) return;
    if (isNew) {
      this.choice = null;
      this.planes.load(showing, voxels);
      this.stopwatch.restart();
    }
    const count = (n) => n.toLocaleString("en");
    this.find(".tally").textContent = `${count(tally.n_labelled)} of ${count(tally.n_cases)} labelled · ${count(tally.n_skipped)} skipped`;
    this.find(".case-id").textContent = showing.caseId;
    this.root.dataset.showing = showing.id;
    this.refresh();
  }

  refresh() {
    const press = (button, pressed) => button.setAttribute("aria-pressed", Boolean(pressed));
    [...this.find(".choices").children].forEach((button, number) => press(button, this.choice?.label === this.classes[number]));
    for (const button of this.root.querySelectorAll("[data-window]")) press(button, button.dataset.window === this.planes.window);
    press(this.find("[data-tool=marker]"), this.planes.marker);
    press(this.find(".skip"), this.choice?.reason);
    this.find(".skip span").textContent = this.choice?.reason ? `Skip: ${this.choice.reason.toLowerCase()} (S for another reason)` : "Skip";
    this.find(".confirm").disabled = !this.choice || Boolean(this.outbox.pending);
    this.find(".tools").hidden = !this.showing.hounsfield;
    this.find(".hint").hidden = this.find("[data-tool=centre]").hidden = !this.planes.isVolume;
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const bytes = new Uint8Array(data);
  const end = 4 + new DataView(bytes.buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(4, end)));
  // This function runs at every message, but the element, and so the viewer, lasts until the page is left.
  const root = parentElement.querySelector(".viewer");
  root.viewer ??= new Viewer(root, header);
  root.viewer.outbox.transmit = (answer) => setTriggerValue("answer", answer);
  root.viewer.receive(header, bytes.buffer.slice(end));
  return () => {
    root.viewer?.life.abort();
    root.viewer = null;
  };
}
