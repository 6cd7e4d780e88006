// Decides whether a key belongs to the class, to a question or to the rest of the viewer, which listens after this.

// In a question these may be the first letters of an answer, so they neither skip the case nor undo the last.
const KEYS_THAT_LEAVE = new Set(["s", "u"]);

class FormKeys {
  constructor(screen, form, signal) {
    Object.assign(this, { screen, form, questions: form.questions, held: null });
    addEventListener("keydown", (event) => this.onKey(event), { signal, capture: true });
  }

  onKey(event) {
    const { screen, questions } = this;
    const target = event.composedPath()[0];
    const isInForm = target instanceof Node && questions.element.contains(target);
    // AltGr, which some layouts need for a letter, comes as Ctrl with Alt.
    const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (!screen.showing || screen.instructions.isShown || isCommand || event.isComposing || (!isInForm && isForAnotherControl(target))) return;
    const typed = event.key?.toLowerCase() ?? "";
    // A key that is still down must not go on typing in the question that it led to.
    const isStillHeld = event.repeat && typed === this.held && !REPEATABLE.has(typed);
    const outcome = isStillHeld ? "taken" : this.route(event, typed, target);
    if (!event.repeat) this.held = outcome === "taken" ? typed : null;
    if (outcome) event.stopImmediatePropagation();
    if (outcome !== "taken") return;
    event.preventDefault();
    screen.refresh();
  }

  // Returns "taken" if the key has been dealt with, "typed" if a field is to have it, and else nothing.
  route(event, typed, target) {
    const field = this.questions.current;
    if (field || typed === "escape") this.form.picker.sharedKey = null;
    if (!field && typed === "escape") this.screen.withdrawComplaint();
    if (typed === "tab") return this.onTab(event.shiftKey ? -1 : 1, target);
    if (!field) return this.onOption(event, typed, this.form.picker, this.form.choice?.label, target);
    if ((typed === "enter" && wantsEnter(target)) || (typed === " " && target.matches?.(PRESSABLE))) return null;
    if (typed === "escape" && this.screen.find(".help").hidden) return (this.toClasses(), "taken");
    if (typed === "enter" || typed === "escape") return this.pass(event, typed);
    return field.picker ? this.inChoice(event, typed, field, target) : this.inInput(event, typed, field, target);
  }

  onOption(event, typed, picker, chosen, target) {
    // On some layouts the number row gives digits only with Shift, so a key with no other use goes by position.
    const byPosition = !this.screen.takes(ALIASES[typed] ?? typed) && event.code?.match(/^Digit(\d)$/)?.[1];
    const key = [typed, byPosition].find((each) => each && picker.takes(each));
    if (key && (event.repeat || this.screen.isLocked)) return "taken";
    // After a shared digit, another may be meant for the next question.
    const isHasty = picker.sharedKey && /\d/.test(key) && key !== picker.sharedKey && this.questions.fields.length;
    if (isHasty) {
      this.screen.complain(`Press ${picker.advice()} for another, or Tab to go on with ${chosen}. Esc goes back.`);
    } else if (key) {
      releaseFocus(target);
      picker.press(key, chosen);
    } else if (picker.sharedKey && !this.questions.fields.length && typed !== "shift") {
      // The letters go back to their tools.
      picker.sharedKey = null;
      this.screen.withdrawComplaint();
    }
    return key && "taken";
  }

  inChoice(event, typed, field, target) {
    if (this.onOption(event, typed, field.picker, field.text, target)) return "taken";
    if (typed === "backspace") {
      if (!this.screen.isLocked) field.text = "";
      return "taken";
    }
    return typed.length === 1 && !this.isTool(typed) ? this.refuse(field, "the key beside an option") : null;
  }

  // In a number, the tools keep their letters until the reader begins to type. So "1.2 cm" is refused whole.
  inInput(event, typed, field, target) {
    const { control } = field;
    if (["arrowup", "arrowdown", "pageup", "pagedown"].includes(typed)) return this.pass(event, typed);
    if (field.question.kind === "number") {
      if (typed === "=" && field.meanButton) return (this.questions.takeMean(this.questions.at), "taken");
      const isTyping = target === control && control.selectionEnd - control.selectionStart < field.text.length;
      // The crosshair takes no key from a field that has the focus.
      if (!field.text && event.shiftKey && typed.startsWith("arrow")) return (control.blur(), "taken");
      if (!isTyping && /^[\p{L}?+]$/u.test(typed)) {
        if (!this.isTool(typed)) return this.refuse(field, field.question.wanted);
        control.blur();
        return this.pass(event, typed);
      }
    }
    if (target === control) return "typed";
    if (typed.length > 1 && typed !== "backspace") return null;
    control.focus();
    return "typed";
  }

  isTool(typed) {
    return !KEYS_THAT_LEAVE.has(typed) && this.screen.takes(ALIASES[typed] ?? typed);
  }

  pass(event, key) {
    if (!event.repeat || REPEATABLE.has(key)) this.screen.act(key);
    return "taken";
  }

  refuse({ question }, wanted) {
    if (!this.screen.isLocked) this.screen.complain(`“${question.name}” takes ${wanted}. Esc goes back to the class.`);
    return "taken";
  }

  // Past the last question, Tab goes on to the rest of the page.
  onTab(step, target) {
    const { questions, form } = this;
    const { current, at, fields } = questions;
    if (!fields.length || this.screen.isLocked) return null;
    if (!current) {
      const isAtClass = form.picker.sharedKey || target === form.picker.buttons.get(form.choice?.label);
      if (!isAtClass || step < 0) return null;
      form.picker.sharedKey = null;
      this.screen.withdrawComplaint();
      return (questions.go(0), "taken");
    }
    if (target !== current.control && target !== document.body) return null;
    current.fault ? this.screen.complain(current.fault) : this.screen.withdrawComplaint();
    if (at + step === fields.length) return (current.control.focus(), null);
    at + step < 0 ? this.toClasses() : questions.go(at + step);
    return "taken";
  }

  toClasses() {
    const { picker, choice } = this.form;
    this.questions.go(null);
    this.screen.withdrawComplaint();
    (picker.buttons.get(choice?.label) ?? picker.buttons.values().next().value).focus();
  }
}
