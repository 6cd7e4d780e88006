// The keyboard's pointer. Shift and an arrow move it, and Space does there what the mouse's button would.

const CROSSHAIR_MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// One press is fine enough for a calliper, and a held key gathers speed to cross a whole slice.
const CROSSHAIR_STEP_PX = { first: 2, fastest: 12 };
const CROSSHAIR_MARGIN_PX = 12;

class Crosshair {
  // A screen that has `clickAt(left, top, isAnother)` takes Space as a click. On any other, Space begins and ends a drag.
  constructor(screen, signal) {
    this.screen = screen;
    this.element = Object.assign(document.createElement("div"), { className: "crosshair" });
    addEventListener("keydown", (event) => this.onKey(event), { signal, capture: true });
    addEventListener("keyup", () => this.follow(), { signal, capture: true });
    screen.root.addEventListener("pointerdown", () => this.hide(), { signal });
  }

  get isShown() {
    return this.element.isConnected;
  }

  onKey(event) {
    const target = event.composedPath()[0];
    if (isForAnotherControl(target) || event.ctrlKey || event.metaKey || event.altKey) return;
    const isMove = event.shiftKey && event.key in CROSSHAIR_MOVES;
    const isPress = this.isShown && event.key === " " && !target.matches?.(PRESSABLE);
    if (isMove && this.screen.planes.at && !this.screen.root.classList.contains("empty")) {
      releaseFocus(target);
      this.move(CROSSHAIR_MOVES[event.key], event.repeat);
    } else if (isPress) {
      if (!event.repeat) this.press(event.shiftKey);
    } else if (this.isShown && event.key === "Escape") {
      this.hide();
    } else {
      // Any other key may change the slice or the zoom, so the line stays where it has got to.
      if (event.key !== "Shift") this.endDrag();
      return;
    }
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  // It stays while the reader scrolls, and goes with its plane or when the view is reset, as for a new case.
  follow() {
    const { at, views, active } = this.screen.planes;
    if (this.isShown && (at !== this.slices || views[active] !== this.view)) this.hide();
  }

  show() {
    const { planes } = this.screen;
    const view = planes.views[planes.active];
    Object.assign(this, { planes, view, slices: planes.at, at: [view.width / 2, view.height / 2] });
    planes.element.append(this.element);
  }

  hide() {
    if (!this.isShown) return;
    this.element.remove();
    this.endDrag();
    Object.assign(this.planes, { probe: null }).draw();
  }

  // At the canvas's edge the crosshair stops, and the image moves under it.
  move(direction, isHeld) {
    this.follow();
    if (!this.isShown) this.show();
    const { planes, view } = this;
    this.stepPx = isHeld ? Math.min(this.stepPx + 0.5, CROSSHAIR_STEP_PX.fastest) : CROSSHAIR_STEP_PX.first;
    const wanted = this.at.map((pixels, axis) => pixels + direction[axis] * this.stepPx);
    const sides = [view.width, view.height];
    this.at = wanted.map((pixels, axis) => clamp(pixels, CROSSHAIR_MARGIN_PX, sides[axis] - CROSSHAIR_MARGIN_PX));
    const { toImage } = planes.layout(view);
    const [there, here] = [toImage(...wanted), toImage(...this.at)];
    planes.focus = planes.focus.map((index, axis) => index + there[axis] - here[axis]);
    this.drag?.(this.asEvent());
    this.draw();
  }

  press(withShift) {
    this.follow();
    if (!this.isShown) return;
    if (this.screen.clickAt) return this.screen.clickAt(...this.at, withShift);
    if (this.drag) return this.endDrag();
    const { planes, view } = this;
    this.drag = startDrag(planes, view, this.asEvent(), (event) => this.pointOf(event));
    this.drag(this.asEvent());
    this.draw();
  }

  endDrag() {
    if (!this.drag) return;
    this.drag = null;
    this.element.classList.remove("dragging");
    finishDrag(this.planes);
    this.screen.refresh();
  }

  asEvent() {
    return { button: 0, offsetX: this.at[0], offsetY: this.at[1] };
  }

  pointOf({ offsetX, offsetY }) {
    return this.planes.layout(this.view).toImage(offsetX, offsetY);
  }

  draw() {
    const { planes, view, at } = this;
    planes.probe = { view, point: this.pointOf(this.asEvent()) };
    planes.draw();
    this.element.classList.toggle("dragging", Boolean(this.drag));
    this.element.style.left = `${view.canvas.offsetLeft + at[0]}px`;
    this.element.style.top = `${view.canvas.offsetTop + at[1]}px`;
  }
}
