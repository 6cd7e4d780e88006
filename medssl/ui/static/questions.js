// The questions of the reading form. workflows/reading/forms.py checks their answers again.

const DECIMAL = /^[+-]?(\d+[.,]?\d*|[.,]\d+)$/;
// 1,200 is a volume to one reader, and little more than one to another.
const THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

// A subclass has a `control` that takes the focus, and `text`, which is what the reader has given so far.
class Field {
  constructor(question) {
    this.question = question;
    this.element = Object.assign(make("div", ""), { className: `question ${question.kind}` });
    const name = make("span", question.name);
    if (question.required) name.append(Object.assign(make("b", " *"), { title: "Required" }));
    this.element.append(name);
  }

  add(control) {
    this.control = control;
    control.setAttribute("aria-label", `${this.question.name}${this.question.required ? " (required)" : ""}`);
    this.element.append(control);
  }

  get value() {
    return this.text.trim() ? this.text : undefined;
  }

  // What is wrong with the text, in a sentence.
  get fault() {
    return null;
  }

  focus() {
    this.control.focus();
    this.control.select?.();
  }
}

class ChoiceField extends Field {
  constructor(question, onPick) {
    super(question);
    this.picker = new Picker(question.options, onPick);
    this.add(Object.assign(make("span", ""), { className: "options", role: "group", tabIndex: 0 }));
    for (const button of this.picker.buttons.values()) this.control.append(Object.assign(button, { tabIndex: -1 }));
    this.text = "";
  }

  get text() {
    return this.chosen;
  }

  set text(label) {
    this.chosen = this.picker.buttons.has(label) ? label : "";
    this.picker.show(this.chosen);
  }
}

class TextField extends Field {
  constructor(question, maxLength) {
    super(question);
    this.add(Object.assign(make("input", ""), { maxLength, autocomplete: "off", placeholder: "No names, please." }));
  }

  get text() {
    return this.control.value;
  }

  set text(text) {
    this.control.value = text;
  }
}

class NumberField extends TextField {
  constructor(question, onTakeMean) {
    super(question, 30);
    Object.assign(this.control, { inputMode: "decimal", placeholder: "", title: `Takes ${question.wanted}` });
    if (question.unit) this.element.append(make("span", question.unit));
    if (question.unit.toLowerCase() !== "mm") return;
    this.meanButton = Object.assign(make("button", "Mean diameter "), { tabIndex: -1, onclick: onTakeMean });
    this.meanButton.append(make("kbd", "="));
    this.element.append(this.meanButton);
  }

  get digits() {
    const text = this.text.trim().replace("−", "-");
    const { unit } = this.question;
    return unit && text.endsWith(unit) ? text.slice(0, -unit.length).trim() : text;
  }

  get value() {
    if (!this.text.trim()) return undefined;
    return DECIMAL.test(this.digits) ? Number(this.digits.replace(",", ".")) : NaN;
  }

  get fault() {
    const { value, digits } = this;
    const { name, minimum, maximum, wanted } = this.question;
    if (THOUSANDS.test(digits)) return `For “${name}”, write ${digits.replace(",", "")} or ${digits.replace(",", ".")}.`;
    const fits = value === undefined || (value >= (minimum ?? -Infinity) && value <= (maximum ?? Infinity));
    return fits ? null : `“${name}” takes ${wanted}, not ${this.text.trim()}.`;
  }
}

// The reader's place in the form is kept apart from the browser's focus. A click on the image takes the focus away,
// and the digits that follow must still go to the question, and not to the class.
class Questions {
  // `screen` is the viewer.
  constructor(screen, maxText, signal) {
    Object.assign(this, { screen, maxText, element: screen.find(".questions"), fields: [], at: null, edition: null });
    const on = (type, handle) => this.element.addEventListener(type, handle, { signal });
    const enter = ({ target }) => {
      const number = this.fields.findIndex(({ element }) => element.contains(target));
      if (number >= 0 && !screen.isLocked) this.mark(number);
    };
    on("focusin", enter);
    on("mousedown", enter);
    on("beforeinput", (event) => screen.isLocked && event.preventDefault());
    on("input", () => screen.withdrawComplaint());
  }

  get current() {
    return this.fields[this.at];
  }

  get isBegun() {
    return this.at !== null || this.fields.some(({ text }) => text);
  }

  // An `edition` has the `questions`, and their seal, `asked`, which goes back with the answer.
  use(edition) {
    const isSame = JSON.stringify(edition.questions) === JSON.stringify(this.edition?.questions);
    this.edition = edition;
    if (isSame) return;
    this.at = null;
    this.fields = edition.questions.map((question, number) => this.field(question, number));
    this.element.replaceChildren(...this.fields.map(({ element }) => element));
  }

  field(question, number) {
    if (question.kind === "text") return new TextField(question, this.maxText);
    if (question.kind === "number") return new NumberField(question, () => this.takeMean(number));
    return new ChoiceField(question, (label, isFinal) => {
      if (this.screen.isLocked) return;
      const field = this.fields[number];
      field.text = label;
      this.screen.withdrawComplaint();
      if (isFinal) return this.go(Math.min(number + 1, this.fields.length - 1));
      this.screen.advise(`Press ${field.picker.advice()} for another, or Tab to go on.`);
    });
  }

  // Returns those of `values` that no question takes.
  fill(values) {
    const left = new Map(Object.entries(values ?? {}));
    for (const field of this.fields) {
      const text = `${left.get(field.question.name) ?? ""}`;
      field.text = text;
      field.control.ariaInvalid = null;
      if (field.text === text) left.delete(field.question.name);
    }
    return Object.fromEntries(left);
  }

  // Each question's `text` or `value`, by its name.
  given(part) {
    const answered = this.fields.filter(({ value }) => value !== undefined);
    return Object.fromEntries(answered.map((field) => [field.question.name, field[part]]));
  }

  // Null is the row of classes.
  mark(number) {
    if (this.current && number !== this.at) this.current.control.ariaInvalid = Boolean(this.current.fault);
    if (this.current?.picker && number !== this.at) this.current.picker.sharedKey = null;
    this.at = number;
    this.fields.forEach(({ element }, each) => element.classList.toggle("current", each === number));
  }

  go(number) {
    this.current?.control.blur();
    this.mark(this.fields[number] ? number : null);
    this.current?.focus();
  }

  takeMean(number) {
    if (this.screen.isLocked) return;
    const mean = meanDiameterMm(this.screen.axesMm);
    this.go(number);
    if (mean === null) return this.screen.complain("Measure the long and the short axis first: press D, and drag.");
    this.current.text = mean.toFixed(1);
    this.current.focus();
    this.screen.withdrawComplaint();
    if (this.current.fault) this.screen.complain(this.current.fault);
  }

  // Goes to the first question that keeps the answer from being saved, and returns why it does.
  firstObstacle(isClass) {
    const isMissing = ({ question, value }) => isClass && question.required && value === undefined;
    const number = this.fields.findIndex((field) => field.fault || isMissing(field));
    if (number < 0) return null;
    this.go(number);
    return this.current.fault ?? `“${this.current.question.name}” needs an answer.`;
  }
}
