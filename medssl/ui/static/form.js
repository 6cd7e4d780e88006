// The answer that the reader is putting together. Users' text is written only with textContent.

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

class AnswerForm {
  constructor(root, { classes, exclusions, reasons, confidences, maxNote }, signal) {
    const find = (selector) => root.querySelector(selector);
    Object.assign(this, { reasons, confidences, stopwatch: new Stopwatch(signal) });
    Object.assign(this, { skip: find(".skip"), sure: find(".confidence"), note: find(".note") });
    this.note.maxLength = maxNote;
    // A class past the tenth has no key, so its action goes by a name that no key has.
    const options = [
      ...classes.map(([label, colour], number) => ({
        label,
        colour,
        key: number < 10 ? `${(number + 1) % 10}` : `class ${number}`,
      })),
      ...exclusions.map((label, number) => ({ label, key: "nx"[number] })),
    ];
    this.actions = {
      ...Object.fromEntries(options.map(({ label, key }) => [key, () => (this.choice = { label })])),
      s: () => (this.choice = { reason: following(reasons, this.choice?.reason) }),
      f: () => (this.confidence = following([null, ...confidences], this.confidence)),
    };
    this.buttons = new Map(options.map((option) => [option.label, this.button(option)]));
    find(".choices").replaceChildren(...this.buttons.values());
  }

  button({ label, colour, key }) {
    const button = make("button", "");
    if (key.length === 1) button.append(make("kbd", key.toUpperCase()), " ");
    if (colour) button.style.setProperty("--colour", colour);
    button.append(label);
    button.dataset.key = key;
    return button;
  }

  // `earlier` is an answer being revised. Its label is not chosen for the reader, so a stray Enter repeats nothing.
  start(earlier) {
    Object.assign(this, { choice: null, confidence: earlier?.confidence ?? null });
    this.note.value = earlier?.note ?? "";
    this.stopwatch.restart();
  }

  // Puts back a `value()` from before a reload.
  restore({ label, reason, confidence, note, seconds }) {
    this.start({ confidence, note });
    this.choice = label ? { label } : reason ? { reason } : null;
    this.stopwatch.seconds = seconds;
  }

  addToNote(text) {
    this.note.value = `${this.note.value} ${text}`.trimStart().slice(0, this.note.maxLength);
  }

  value() {
    return { ...this.choice, confidence: this.confidence, note: this.note.value, seconds: this.stopwatch.lap() };
  }

  // `kept` is the label that a skip would leave in force.
  refresh(kept) {
    for (const [label, button] of this.buttons) press(button, this.choice?.label === label);
    press(this.skip, this.choice?.reason);
    press(this.sure, this.confidence);
    const skip = kept ? `Skip, and keep “${kept}”` : "Skip";
    this.skip.lastChild.textContent = this.choice?.reason ? `${skip}: ${this.choice.reason.toLowerCase()}` : skip;
    this.sure.firstChild.textContent = this.confidence ? `Confidence: ${this.confidence}` : "Confidence";
  }
}
