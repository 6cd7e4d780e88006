// The answer that the reader is putting together. Users' text is written only with textContent.

// Reading time stops while the tab is hidden, or the case is covered.
class Stopwatch {
  constructor(signal) {
    this.restart();
    document.addEventListener("visibilitychange", () => this.lap(), { signal });
  }

  restart() {
    Object.assign(this, { seconds: 0, since: performance.now(), running: !document.hidden && !this.isPaused });
  }

  pause(isPaused) {
    this.isPaused = isPaused;
    this.lap();
  }

  lap() {
    const seconds = this.seconds + (this.running ? (performance.now() - this.since) / 1000 : 0);
    this.restart();
    return (this.seconds = seconds);
  }
}

class AnswerForm {
  // `screen` is the viewer.
  constructor(screen, { reasons, confidences, maxNote, maxText }, signal) {
    const find = (selector) => screen.find(selector);
    Object.assign(this, { screen, reasons, confidences, stopwatch: new Stopwatch(signal) });
    Object.assign(this, { skip: find(".skip"), sure: find(".confidence"), note: find(".note") });
    this.note.maxLength = maxNote;
    this.questions = new Questions(screen, maxText, signal);
    find(".answers").addEventListener("focusin", () => this.questions.mark(null), { signal });
    this.actions = {
      s: () => {
        this.choice = { reason: following(reasons, this.choice?.reason) };
        this.questions.go(null);
      },
      f: () => (this.confidence = following([null, ...confidences], this.confidence)),
    };
  }

  // Takes up the study's present classes and questions, and returns whether that changed the form. A form that has
  // been begun keeps its questions, since the server accepts an answer to those.
  update({ options, classes, edition }, keepsQuestions) {
    const shape = () => JSON.stringify([this.classes, this.questions.edition?.questions]);
    const before = this.classes && shape();
    if (JSON.stringify(options) !== JSON.stringify(this.picker?.options)) this.offer(options, classes);
    if (!(keepsQuestions && this.questions.isBegun)) this.questions.use(edition);
    this.screen.find(".help .questions-keys").hidden = !this.questions.fields.length;
    return Boolean(before) && before !== shape();
  }

  offer(options, classes) {
    this.classes = classes;
    this.picker = new Picker(options, (label, isFinal) => this.choose(label, isFinal));
    this.screen.find(".choices").replaceChildren(...this.picker.buttons.values());
    const keys = options.map(({ key }) => key.toUpperCase());
    const ofClasses = [...new Set(keys.slice(0, classes.length))];
    const shared = [...new Set(options.map(({ key }) => key))].filter((key) => this.picker.under(key).length > 1);
    const further = shared.map((key) => `; after ${key.toUpperCase()}, ${this.picker.advice(key)}`).join("");
    this.screen.find(".help .class-keys").textContent = ofClasses.join(", ");
    this.screen.find(".help .class-keys + dd").textContent = `Choose a class${further}`;
    this.screen.find(".help .exclusion-keys").textContent = keys.slice(classes.length).join(", ");
    this.dropLostChoice();
  }

  dropLostChoice() {
    if (!this.choice?.label || this.picker.buttons.has(this.choice.label)) return;
    this.choice = null;
    this.questions.go(null);
  }

  get isClass() {
    return this.classes.includes(this.choice?.label);
  }

  choose(label, isFinal) {
    if (this.screen.isLocked) return;
    this.choice = { label };
    this.screen.withdrawComplaint();
    this.questions.go(isFinal && this.isClass ? 0 : null);
    const goOn = this.questions.fields.length ? ", or Tab to go on" : "";
    if (!isFinal) this.screen.advise(`Press ${this.picker.advice()} for another${goOn}.`);
  }

  // Goes to whatever keeps the answer from being saved, and returns why it does.
  obstacle() {
    if (this.choice) return this.questions.firstObstacle(this.isClass);
    this.questions.go(null);
    return "Choose a class first.";
  }

  // `earlier` is an answer being revised. Its label is not chosen for the reader, so a stray Enter repeats nothing.
  // Returns those of its answers that the form no longer takes.
  start(earlier) {
    Object.assign(this, { choice: null, confidence: earlier?.confidence ?? null });
    this.picker.sharedKey = null;
    this.note.value = earlier?.note ?? "";
    this.stopwatch.restart();
    this.questions.go(null);
    return this.questions.fill(earlier?.form);
  }

  // Puts back a `value()` from before a reload, with the questions that it answers.
  restore({ label, reason, confidence, note, seconds, begun }) {
    if (begun) this.questions.use(begun.edition);
    this.start({ confidence, note, form: begun?.texts });
    this.choice = label ? { label } : reason ? { reason } : null;
    this.stopwatch.seconds = seconds;
    this.questions.go(begun?.at);
    this.dropLostChoice();
  }

  // Changes to other questions at once. What they have no place for goes into the note.
  carryOver(edition) {
    const texts = this.questions.given("text");
    this.questions.use(edition);
    this.addToNote(inWords(this.questions.fill(texts)));
  }

  addToNote(text) {
    if (text) this.note.value = `${this.note.value} ${text}`.trimStart().slice(0, this.note.maxLength);
  }

  value() {
    const { questions, confidence } = this;
    const { edition, at } = questions;
    const begun = questions.isBegun ? { edition, at, texts: questions.given("text") } : null;
    const form = { form: questions.given("value"), asked: edition.asked, begun };
    return { ...this.choice, ...form, confidence, note: this.note.value, seconds: this.stopwatch.lap() };
  }

  // `kept` is the label that a skip would leave in force.
  refresh(kept) {
    this.picker.show(this.choice?.label);
    press(this.skip, this.choice?.reason);
    press(this.sure, this.confidence);
    const skip = kept ? `Skip, and keep “${kept}”` : "Skip";
    setText(this.skip.lastChild, this.choice?.reason ? `${skip}: ${this.choice.reason.toLowerCase()}` : skip);
    setText(this.sure.firstChild, this.confidence ? `Confidence: ${this.confidence}` : "Confidence");
  }
}
