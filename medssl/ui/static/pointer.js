// The mouse on a plane. Each drag is a function of where the pointer is now.

const GRAB_PX = 9;
// A shorter line is a slip of the hand. Something that small is measured after zooming in.
const MIN_LINE_PX = 10;
// Up to here, a movement is no more than rounding.
const STILL_PX = 0.5;
const MAX_LINES = 2;

function attachPointer(planes, { scroll, onChange }, signal) {
  planes.views.forEach((view, number) => {
    const on = (type, handle) => view.canvas.addEventListener(type, handle, { signal, passive: false });
    const pointOf = (event) => planes.layout(view).toImage(event.offsetX, event.offsetY);
    let drag = null;
    let wheel = 0;
    on("contextmenu", (event) => event.preventDefault());
    on("pointerdown", (event) => {
      view.canvas.setPointerCapture(event.pointerId);
      drag = startDrag(planes, view, event, pointOf);
      drag(event);
      planes.draw();
    });
    on("pointermove", (event) => {
      planes.activate(number);
      drag?.(event);
      planes.probe = { view, point: pointOf(event) };
      planes.draw();
    });
    on("lostpointercapture", () => {
      drag = null;
      finishDrag(planes);
      onChange();
    });
    on("pointerleave", () => Object.assign(planes, { probe: null }).draw());
    on("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaMode ? event.deltaY * 40 : event.deltaY;
      if (event.ctrlKey || event.metaKey) return planes.zoomBy(Math.exp(-clamp(pixels, -30, 30) / 200));
      // A wheel's notch is one slice. A touchpad sends many small steps, which add up to one.
      if (Math.abs((wheel += pixels)) < 30) return;
      planes.activate(number);
      scroll(-Math.sign(wheel));
      wheel = 0;
    });
  });
}

function finishDrag(planes) {
  // Dragging one end of a line onto the other removes it.
  planes.callipers = planes.callipers.filter((each) => lengthMm(each, planes.image) > 0.3);
  planes.draw();
}

function startDrag(planes, view, down, pointOf) {
  const { across, down: vertical, name } = view.plane;
  const grabbed = pointOf(down);
  // Read now: once the event has left the shadow tree, its offsets are measured from another element.
  const { offsetX, offsetY } = down;
  if (down.button === 2) {
    const { level, width } = planes.window;
    return (event) => {
      planes.look.window = {
        width: clamp(width * Math.exp((event.offsetX - offsetX) / 200), 1, 8000),
        level: level + ((event.offsetY - offsetY) * width) / 400,
      };
    };
  }
  const pan = (event) => pointOf(event).forEach((index, axis) => (planes.focus[axis] += grabbed[axis] - index));
  if (down.button === 1 || down.shiftKey) return pan;

  // Near the end of a calliper, the drag moves that end. Anywhere else it draws a new one, but never over an old one.
  const { image } = planes;
  const { toScreen } = planes.layout(view);
  const pixelsTo = (point) => Math.hypot(toScreen(point)[0] - offsetX, toScreen(point)[1] - offsetY);
  const isNear = (point) => point[view.plane.through] === grabbed[view.plane.through] && pixelsTo(point) < GRAB_PX;
  const [nearest] = (planes.measuring || planes.outline ? [...planes.callipers, ...planes.proposals] : [])
    .flatMap((calliper) => ["end", "start"].map((end) => ({ calliper, end, from: calliper[end] })))
    .filter(({ calliper, from }) => calliper.plane === name && isNear(from))
    .sort((one, other) => pixelsTo(one.from) - pixelsTo(other.from));
  if (nearest) {
    const { calliper, end, from } = nearest;
    let hasMoved = false;
    // The end follows the pointer's movement, so a click beside it changes nothing, and takes up no proposal.
    return (event) => {
      hasMoved ||= pixelsTo(pointOf(event)) > STILL_PX;
      if (!hasMoved || planes.image !== image) return;
      calliper[end] = pointOf(event).map((index, axis) => from[axis] + index - grabbed[axis]);
      if (calliper.origin === "accepted") calliper.origin = "adjusted";
      if (!planes.callipers.includes(calliper)) planes.callipers = [...planes.callipers, calliper].slice(0, MAX_LINES);
    };
  }
  if (!planes.measuring && !planes.isVolume) return pan;
  if (!planes.measuring)
    return (event) => [across, vertical].forEach((axis) => planes.moveTo(axis, pointOf(event)[axis]));

  const drawn = planes.callipers;
  if (drawn.length >= MAX_LINES) return () => {};
  return (event) => {
    // The next case may arrive in the middle of a drag.
    if (planes.image !== image) return;
    const line = { plane: name, start: grabbed, end: pointOf(event) };
    planes.callipers = pixelsTo(line.end) < MIN_LINE_PX ? drawn : [...drawn, line];
  };
}
