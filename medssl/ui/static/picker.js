// A row of buttons of which one is chosen: the classes, or a question's options. ui/viewer/option_keys.py gives the keys.

class Picker {
  // An option has a `label` and a `key`. Where several share a key, each may have a letter, `then`, that follows it.
  // `onPick(label, isFinal)` hears of a choice. It is not final while the next key may still change it.
  constructor(options, onPick) {
    Object.assign(this, { options, onPick, sharedKey: null });
    this.buttons = new Map(options.map((option) => [option.label, this.button(option)]));
  }

  button({ label, colour, key, then, definition }) {
    const button = make("button", "");
    button.append(make("kbd", `${key}${then ? ` ${then}` : ""}`.toUpperCase()), " ", label);
    if (colour) button.style.setProperty("--colour", colour);
    if (definition) button.title = definition;
    button.addEventListener("click", () => this.pick(label, null));
    return button;
  }

  under(key) {
    return this.options.filter((option) => option.key === key && !this.buttons.get(option.label).hidden);
  }

  following(key) {
    return this.under(this.sharedKey).find(({ then }) => then === key);
  }

  takes(key) {
    return Boolean(this.following(key) ?? this.under(key).length);
  }

  // A shared key chooses the first of its options, and the next at each further press.
  press(key, chosen) {
    const named = this.following(key);
    if (named) return this.pick(named.label, null);
    const labels = this.under(key).map(({ label }) => label);
    this.pick(key === this.sharedKey ? following(labels, chosen) : labels[0], labels.length > 1 ? key : null);
  }

  pick(label, sharedKey) {
    this.sharedKey = sharedKey;
    this.onPick(label, !sharedKey);
  }

  // What may follow a shared key, in words.
  advice(key = this.sharedKey) {
    const letters = this.under(key).flatMap(({ then }) => (then ? [then.toUpperCase()] : []));
    return `${letters.length ? `${letters.join(", ")} or ` : ""}${key.toUpperCase()} again`;
  }

  show(chosen) {
    for (const [label, button] of this.buttons) press(button, label === chosen);
  }
}
