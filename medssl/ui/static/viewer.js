// The reading screen: it turns keys into actions, and the server's messages into what is shown.

const PACE_WINDOW = 20;
const OUTLINE_RETRY_MS = 1000;
// Longer than the gap in a double press or a double click, whose second half would put the reference answer away unread.
const FEEDBACK_HOLD_MS = 600;
const FETCHING_SCAN = "Fetching the whole scan…";
const sentKey = (reader) => `medssl last sent by ${reader}`;

class Viewer extends ImageScreen {
  constructor(root, header) {
    super(root, "Not saved yet");
    this.look.marker = true;
    // The answers given in this tab that stand. Skips and practice are not among them.
    this.reads = [];
    const { signal } = this.life;
    const onReply = (reply, crop) => this.receive(reply, crop);
    this.line = new DeskLine({ onReply, onWait: (problem) => this.awaitCrop(problem) }, signal);
    this.outbox.transmit = (message) => this.line.post(message);
    this.outbox.isAnswered = (message) => this.line.isLoadingAfter(message);
    const onChange = () => this.refresh();
    this.crop = new Planes(this.find(".crop"), this.look, signal);
    const onScan = (problem) => {
      if (problem) this.say(problem, true);
      else if (this.find(".status").textContent === FETCHING_SCAN) this.say("");
      this.refresh();
    };
    const mayFetchAhead = () => !this.isMovingOn;
    this.whole = new ScanScroller(this.find(".whole"), this.crop, { onChange: onScan, mayFetchAhead }, signal);
    for (const planes of [this.crop, this.whole])
      attachPointer(planes, { scroll: (steps) => this.scroll(steps), onChange }, signal);
    signal.addEventListener("abort", () => this.hideOutline());
    // Each of these listens for keys before the next does.
    this.form = new AnswerForm(this, header, signal);
    const onRead = (digest) => this.outbox.sendInTurn({ kind: "instructions", operation: crypto.randomUUID(), digest });
    this.instructions = new Instructions(root, this.form.stopwatch, onRead, signal);
    new FormKeys(this, this.form, signal);
    // A message in flight has its own note, so what is typed meanwhile starts the next case's.
    this.form.note.addEventListener("focus", () => this.isMovingOn && this.startEarlyNote(), { signal });
    // These change what will be logged, so they wait while a message is in flight.
    this.answering = {
      ...this.form.actions,
      delete: () => this.planes.callipers.pop(),
      k: () => this.acceptProposals(),
      escape: () => (this.find(".help").hidden ? (this.form.choice = null) : this.looking["?"]()),
    };
    this.sending = {
      enter: () => this.confirm(),
      u: () => this.send({ kind: "undo", operation: crypto.randomUUID(), target: this.last.operation }, "Undoing…"),
      o: () => this.toggleOutline(),
    };
    this.looking = {
      ...this.looking,
      // This one never waits, or the letters of the note would be taken for keys.
      e: () => this.form.note.focus(),
      b: () => (this.look.window = WINDOWS.b),
      m: () => (this.look.marker = !this.look.marker),
      d: () => (this.crop.measuring = !this.crop.measuring),
      i: () => this.instructions.open(),
      a: () => this.toggleScan(),
      home: () => this.whole.goToNodule(),
      pageup: () => this.scroll(PAGE_SLICES),
      pagedown: () => this.scroll(-PAGE_SLICES),
      "?": () => (this.find(".help").hidden = !this.find(".help").hidden),
      arrowleft: () => this.crop.activate(this.crop.active - 1),
      arrowright: () => this.crop.activate(this.crop.active + 1),
    };
    root.addEventListener("click", () => this.refresh(), { signal });
    attachKeys(root, this.form.note, { takes: (key) => this.takes(key), act: (key) => this.act(key) }, signal);
  }

  get planes() {
    return this.whole.isShown ? this.whole : this.crop;
  }

  // The callipers' lengths, the longer first.
  get axesMm() {
    return this.crop.callipers.map((each) => lengthMm(each, this.crop.image)).sort((a, b) => b - a);
  }

  // Whether a message is in flight after which another case will be shown.
  get isMovingOn() {
    return ["answer", "undo", "next"].includes(this.outbox.newest?.kind);
  }

  // Whether the answer on the screen has been given, and can no longer be changed.
  get isLocked() {
    return this.isMovingOn || Boolean(this.feedback);
  }

  // Some messages hold up no key: what is sent meanwhile follows them.
  get isBusy() {
    return Boolean(this.outbox.newest) && !["outline", "instructions"].includes(this.outbox.newest.kind);
  }

  startEarlyNote() {
    if (!this.hasEarlyNote) this.form.note.value = "";
    this.hasEarlyNote = true;
  }

  // A key whose button is hidden does not apply. With nothing chosen, Enter belongs to whatever has the focus.
  takes(key) {
    if (!(this.looking[key] ?? this.answering[key] ?? this.sending[key])) return false;
    const button = this.find(`[data-key="${key}"]`);
    const isBegun = this.form.choice || this.feedback || this.form.questions.isBegun;
    return !button?.hidden && (key === "u" ? this.last : this.showing) && (key !== "enter" || isBegun);
  }

  act(key) {
    const mustWait = key in this.sending ? this.isBusy : key in this.answering && this.isLocked;
    if (!this.takes(key) || mustWait) return;
    (this.looking[key] ?? this.answering[key] ?? this.sending[key])();
    if (key in this.looking || ["delete", "k", "o"].includes(key)) this.planes.draw();
    this.refresh();
  }

  scroll(steps) {
    this.planes.scroll(steps);
  }

  toggleScan() {
    if (this.whole.isWanted) return this.whole.close();
    if (!this.isBusy) this.say(FETCHING_SCAN);
    this.whole.open(this.showing.case);
  }

  // The server records whatever it sends as seen, so a second press waits for the reply, which is always shown.
  toggleOutline() {
    if (this.outbox.pending) return;
    if (this.crop.outline || this.outlineNotice) return this.hideOutline();
    if (this.outline) return this.showOutline();
    this.outlineNotice = "Fetching the outline…";
    this.askForOutline();
  }

  askForOutline() {
    const couldBeSeen = !document.hidden && this.planes === this.crop;
    if (this.outbox.pending || !couldBeSeen) return this.askForOutlineLater();
    this.outbox.send({ kind: "outline", operation: crypto.randomUUID(), case: this.showing.case });
  }

  askForOutlineLater() {
    this.outlineTimer = setTimeout(() => this.askForOutline(), OUTLINE_RETRY_MS);
  }

  // The reply is the outline, a sentence on why it must wait, or null if it was refused.
  takeOutline(reply) {
    this.hideOutline();
    if (typeof reply === "string") {
      this.outlineNotice = reply;
      this.askForOutlineLater();
    } else if (reply) {
      this.outline = new Outline(reply);
      this.showOutline();
    }
  }

  // The axial plane goes to the slice of the axes, and the others through the nodule's middle.
  showOutline() {
    const { centre, axes } = this.outline;
    [centre[0], centre[1], axes[0][0][2]].forEach((index, axis) => this.crop.moveTo(axis, index));
    this.crop.outline = this.outline;
    this.crop.draw();
  }

  hideOutline() {
    clearTimeout(this.outlineTimer);
    this.outlineNotice = this.crop.outline = null;
  }

  dropOutline() {
    this.hideOutline();
    this.outline = null;
    this.crop.draw();
  }

  acceptProposals() {
    const { proposals } = this.crop;
    this.crop.moveTo(2, proposals[0].start[2]);
    this.crop.callipers = [...this.crop.callipers, ...proposals];
  }

  // The answer as it stands. The callipers are copied, since a drag changes them in place.
  draft() {
    return { case: this.showing.case, callipers: structuredClone(this.crop.callipers), ...this.form.value() };
  }

  holdFeedback() {
    this.isFeedbackHeld = true;
    setTimeout(() => {
      this.isFeedbackHeld = false;
      if (!this.life.signal.aborted) this.refresh();
    }, FEEDBACK_HOLD_MS);
  }

  confirm() {
    if (this.feedback && this.isFeedbackHeld) return;
    if (this.feedback) return this.send({ kind: "next", operation: crypto.randomUUID() }, "");
    const obstacle = this.form.obstacle();
    if (obstacle) return this.complain(obstacle);
    const answer = { kind: "answer", operation: this.showing.id, attempt: crypto.randomUUID(), ...this.draft() };
    sessionStorage.setItem(sentKey(this.reader), JSON.stringify(answer));
    this.send(answer, "Saving…");
  }

  send(message, status) {
    // If the request for the outline has not got through yet, it must not do so after the reader has moved on.
    if (this.outbox.pending) this.outbox.pending.abandoned = true;
    this.outbox.sendInTurn(message);
    this.say(status);
  }

  // The old case stays on the screen until the next can take its place.
  awaitCrop(problem) {
    if (problem) this.complain(`The image could not be fetched. ${problem} Still trying.`);
    else if (this.isMovingOn || !this.showing) this.advise("Fetching the image…");
    this.isAwaitingCrop = true;
  }

  receive(reply, crop) {
    if (this.isAwaitingCrop) this.withdrawComplaint();
    this.isAwaitingCrop = false;
    const outcome = this.settle(reply);
    this.report(outcome);
    // After a reload, an answer can be in flight before any case has been drawn.
    if (this.outbox.pending) return this.root.classList.toggle("empty", !this.showing);
    this.keepCount(reply, outcome);
    const isNew = this.bringsNewCase(reply, outcome);
    this.adopt(reply, outcome, isNew);
    this.showCase(reply, crop, outcome, isNew);
    if (!this.isMovingOn) this.hasEarlyNote = false;
    this.outbox.sendNext();
    this.refresh();
    this.crosshair.follow();
  }

  // Returns what a reply makes of the message in flight: it is `settled`, `returned` or neither, with any `problem`.
  settle({ reader, confirmed, problem, returned: attempt }) {
    this.outbox.openFor(reader);
    // The server gives back an answer that the reader must change, as when its class has been removed.
    const returned = attempt && this.outbox.takeBack(attempt);
    if (attempt && !returned) problem = null;
    // A rerun repeats the refusal of an earlier message, which says nothing about one that is in flight now.
    if (this.refusal?.confirmed === confirmed && this.refusal.problem === problem) problem = null;
    const settled = this.outbox.settle(confirmed, problem);
    if (settled) this.refusal = problem ? { confirmed, problem } : undefined;
    return { settled, returned, problem };
  }

  report({ settled, problem }) {
    // A quick reader may be told what their answer lacks before the server has noted that they read the instructions.
    const keepsComplaint = settled?.kind === "instructions" && this.find(".status").textContent === this.complaint;
    if (settled && !this.outbox.next && !keepsComplaint) this.say({ answer: "Saved.", undo: "Undone." }[settled.kind] ?? "");
    if (problem) this.say(this.outbox.pending ? `Not saved. ${problem}` : problem, true);
  }

  // Brings the record of this tab's answers up to date.
  keepCount({ reader, feedback }, { settled, problem }) {
    if (settled?.kind === "answer") sessionStorage.removeItem(sentKey(reader));
    if (problem) return;
    if (settled?.kind === "answer" && settled.label && !feedback) this.reads.push(settled);
    // An answer is logged under its showing's id and a suffix.
    if (settled?.kind === "undo") this.reads = this.reads.filter(({ operation }) => !settled.target.startsWith(operation));
  }

  // A reconnection shows the same case again, and must not undo the reader's scrolling or choice.
  bringsNewCase({ reader, showing, feedback }, { settled, problem }) {
    const isSame = showing?.case === this.showing?.case && reader === this.reader;
    const hasMovedOn = settled?.kind === "answer" || (settled?.kind === "undo" && !problem) || this.feedback;
    return !isSame || Boolean(hasMovedOn && !feedback);
  }

  // Takes over all that surrounds the case: the form, the instructions and a practice case's reference answer.
  adopt(reply, { settled, problem }, isNew) {
    const { reader, showing, last, tally, feedback, route } = reply;
    Object.assign(this, { reader, showing, last, tally, feedback });
    if (this.form.update(reply, !isNew) && !problem) this.find(".status").append(" The study’s form has changed.");
    this.instructions.take(reply.study);
    if (settled?.kind === "answer" && feedback) this.holdFeedback();
    showFeedback(this.find(".feedback"), feedback);
    this.root.classList.toggle("empty", !showing);
    this.root.hidden = !showing && !last && !this.refusal;
    Object.assign(this.root.dataset, { route, showing: showing?.id ?? "" });
    // The outbox itself keeps an answer in flight over a reload, unless the server has refused it.
    const isKept = () => this.outbox.newest?.kind === "answer" && !this.outbox.refused;
    this.outbox.hold(showing && { id: showing.id, draft: () => (isKept() ? null : this.draft()) });
  }

  showCase({ showing, outline, feedback, edition }, crop, { settled, returned }, isNew) {
    if ((isNew || !showing?.hasOutline) && (this.outline || this.outlineNotice)) this.dropOutline();
    if (settled?.kind === "outline" && !isNew) this.takeOutline(outline);
    if (isNew || !showing) this.whole.forget();
    if (!showing) {
      this.form.choice = null;
      this.instructions.show(false);
      return;
    }
    if (isNew) {
      this.open(crop);
      this.restoreDraft(returned, !settled);
    }
    if (returned && this.form.choice) this.form.carryOver(edition);
    if (feedback) this.form.questions.go(null);
    if (isNew && !this.outbox.next) this.instructions.openIfDue();
  }

  open(image) {
    const { caseId, own, undone, metadata } = this.showing;
    const earlier = undone ?? own;
    const earlyNote = this.hasEarlyNote && this.form.note.value;
    const unasked = inWords(this.form.start(earlier));
    if (earlyNote) this.form.addToNote(earlyNote);
    this.form.skip.hidden = this.root.dataset.route === "history";
    this.crop.callipers = earlier?.callipers ?? [];
    this.crop.load(image);
    this.crop.reset();
    this.find(".case-id").textContent = caseId;
    setText(this.find(".metadata"), metadata.map(([name, value]) => `${name}: ${value}`).join(" · "));
    const lines = [
      ...contextLines(this.showing),
      unasked && `The form no longer takes what you gave earlier (${unasked}). The log keeps it.`,
      earlyNote && "What you typed during the save is in this case’s note.",
    ].filter(Boolean);
    this.find(".context").replaceChildren(...lines.map((line) => make("span", line)));
  }

  // A draft from before a reload is used once, and only on its own case. So is an answer that could not be saved,
  // whether the server has just `returned` it or found its class gone while the reader was on another page.
  restoreDraft(returned, isReloaded) {
    const held = heldBeforeReload(this.reader);
    const sent = JSON.parse(sessionStorage.getItem(sentKey(this.reader)));
    const unsaved = sent?.label && !this.form.picker.buttons.has(sent.label) && sent;
    const draft = [returned, isReloaded && held.draft, unsaved].find((each) => each?.case === this.showing.case);
    if (!draft) return;
    held.draft = null;
    this.form.restore(draft);
    this.crop.callipers = draft.callipers;
    this.crop.draw();
  }

  refresh() {
    if (!this.tally) return;
    const recentSeconds = this.reads.slice(-PACE_WINDOW).map(({ seconds }) => seconds);
    showProgress(this.root, this.tally, this.reads.length, recentSeconds);
    this.find(".undo").hidden = !this.last;
    if (this.last) setText(this.find(".undo span"), `Undo ${this.last.caseId}: ${this.last.label ?? "skipped"}`);
    if (!this.showing) return;

    this.form.refresh((this.showing.own ?? this.showing.ruling)?.label);
    const ct = this.crop.image.hounsfield;
    this.form.picker.buttons.get("not a nodule").hidden = !ct;
    this.form.note.readOnly = Boolean(this.feedback);
    const inScan = this.whole.isShown;
    this.find("[data-key=home]").hidden = !inScan;
    const { hasScan, hasOutline } = this.showing;
    const applies = { ct, volume: this.planes.isVolume, scan: hasScan, outline: !inScan && hasOutline };
    for (const button of this.root.querySelectorAll(".tools button[class]")) button.hidden = !applies[button.className];
    const { slabMm, marker } = this.look;
    const wantsOutline = this.crop.outline ?? this.outlineNotice;
    const pressed = { p: slabMm, m: marker, d: this.crop.measuring, a: this.whole.isWanted, o: wantsOutline };
    for (const button of this.find(".tools").children)
      press(button, pressed[button.dataset.key] || WINDOWS[button.dataset.key] === this.crop.window);
    this.planes.element.classList.toggle("measuring", Boolean(this.crop.measuring));
    const mayConfirm = this.feedback ? !this.isFeedbackHeld : this.form.choice;
    this.find(".confirm").disabled = !mayConfirm || this.isBusy;
    setText(this.find(".confirm").firstChild, this.feedback ? "Next case " : "Confirm ");
    setText(this.find(".size"), sizeCaption(this.axesMm, this.crop.measuring));
    this.refreshOutline();
  }

  refreshOutline() {
    const { outline, proposals } = this.crop;
    for (const line of this.root.querySelectorAll(".help .outline")) line.hidden = !this.showing.hasOutline;
    this.find(".automatic").hidden = !outline && !this.outlineNotice;
    setText(this.find(".figures"), outline?.summary ?? this.outlineNotice ?? "");
    setText(this.find(".doubt"), outline?.doubt ? `Unsure: ${outline.doubt}` : "");
    this.find(".accept").hidden = !proposals.length || this.planes !== this.crop;
  }
}

export default function ({ data, parentElement, setStateValue }) {
  const rerun = (reached) => setStateValue("reached", reached);
  return Viewer.mount(parentElement, data, (viewer) => viewer.line.takeFromPage(data, rerun));
}
