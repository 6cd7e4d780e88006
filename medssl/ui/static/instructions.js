// The study's title, instructions and definitions. They cover the case, and the time spent on them is not reading time.

class Instructions {
  // `onRead(digest)` is called when the reader closes instructions that were new to them.
  constructor(root, stopwatch, onRead, signal) {
    Object.assign(this, { root, stopwatch, onRead, element: root.querySelector(".instructions"), readDigest: null });
    this.button = this.element.querySelector("button");
    this.button.addEventListener("click", () => this.close(), { signal });
    addEventListener("keydown", (event) => this.onKey(event), { signal, capture: true });
  }

  get isShown() {
    return !this.element.hidden;
  }

  // `study` is null where there is nothing to read.
  take(study) {
    this.study = study;
    this.root.querySelector('[data-key="i"]').hidden = !study;
    for (const line of this.root.querySelectorAll(".help .study")) line.hidden = !study;
  }

  openIfDue() {
    if (this.study?.isDue && this.study.digest !== this.readDigest) this.open();
  }

  open() {
    const { title, instructions, definitions, isDue, hasChanged, digest } = this.study;
    const find = (selector) => this.element.querySelector(selector);
    this.dueDigest = isDue && digest !== this.readDigest ? digest : null;
    find("h2").textContent = title || "Instructions";
    find(".changed").hidden = !(this.dueDigest && hasChanged);
    find(".text").textContent = instructions;
    find("dl").replaceChildren(...definitions.flatMap(([label, meaning]) => [make("dt", label), make("dd", meaning)]));
    this.button.firstChild.textContent = this.dueDigest ? "Start reading" : "Back to the case";
    this.show(true);
    find("article").scrollTop = 0;
    find("article").focus();
  }

  close() {
    this.show(false);
    if (this.dueDigest) this.onRead((this.readDigest = this.dueDigest));
    this.dueDigest = null;
  }

  show(isShown) {
    if (!isShown && this.isShown) this.root.getRootNode().activeElement?.blur();
    this.element.hidden = !isShown;
    this.root.classList.toggle("covered", isShown);
    this.stopwatch.pause(isShown);
  }

  // No key reaches the case. The browser still has them, to scroll the text or to leave the page.
  onKey(event) {
    const target = event.composedPath()[0];
    if (!this.isShown || isForAnotherControl(target) || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key?.toLowerCase();
    if (key === "enter" && target !== this.button && wantsEnter(target)) return;
    if (key !== "tab") event.stopImmediatePropagation();
    if (!["enter", "escape", "i"].includes(key)) return;
    event.preventDefault();
    if (!event.repeat) this.close();
  }
}
