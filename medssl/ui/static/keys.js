// Turns key presses and button clicks into the names of the viewer's actions.

// A held key may move the view, but never answer.
const REPEATABLE = new Set(["arrowup", "arrowdown", "pageup", "pagedown", "+", "-"]);
const ALIASES = { "=": "+", backspace: "delete" };
const PRESSABLE = "a[href], button, summary, [role=button]";

// A field takes its own keys, and so does an open menu or dialog.
function isForAnotherControl(target) {
  return Boolean(target.closest?.("input, textarea, select, [contenteditable], [role=menu], [role=dialog]"));
}

// Enter presses the link or button that has the focus. On the answer that is already chosen, it confirms.
function wantsEnter(target) {
  return Boolean(target.matches?.(PRESSABLE)) && !target.matches(".answers [aria-pressed=true]");
}

// Whoever turns to the viewer has finished with the link that brought them here, so their next Enter confirms.
function releaseFocus(target) {
  if (target?.matches?.(PRESSABLE)) target.blur();
}

// `takes(key)` says whether the viewer has a use for a key just now.
function attachKeys(root, note, { takes, act }, signal) {
  const onKey = (event) => {
    const target = event.composedPath()[0];
    const typed = event.key?.toLowerCase();
    if (target === note) {
      event.stopPropagation();
      if ((typed === "enter" || typed === "escape") && !event.isComposing) note.blur();
      return;
    }
    if (isForAnotherControl(target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (typed === "enter" && !event.repeat && wantsEnter(target)) return;
    // On some layouts the number row gives digits only with Shift, so a key with no other use goes by position.
    const key = [ALIASES[typed] ?? typed, event.code?.match(/^Digit(\d)$/)?.[1]].find(takes);
    if (!key && !(typed === "enter" && event.repeat)) return;
    event.preventDefault();
    event.stopPropagation();
    if (key) releaseFocus(target);
    if (!event.repeat || REPEATABLE.has(key)) act(key);
  };
  const onMouseDown = (event) => {
    if (event.target !== note) note.blur();
    releaseFocus(root.getRootNode().activeElement ?? document.activeElement);
    // A click gives no button the focus, so that Enter still means "confirm".
    if (event.target.closest("button, canvas")) event.preventDefault();
  };
  addEventListener("keydown", onKey, { signal, capture: true });
  root.addEventListener("mousedown", onMouseDown, { signal });
  root.addEventListener("click", (event) => act(event.target.closest("button")?.dataset.key), { signal });
}
