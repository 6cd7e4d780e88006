// What is written and drawn over a plane.

const INK = { text: "#e8edf2", marker: "#f0e442", calliper: "#56e9c8", link: "#56b4e9", outline: "#ff70d0" };

function lengthMm({ start, end }, { spacing }) {
  return Math.hypot(...spacing.map((step, axis) => (end[axis] - start[axis]) * step));
}

function drawOverlay(planes, view, { x, y, stepX, stepY, perMm, toScreen }) {
  const { context, plane, width, height } = view;
  const { size, spacing, centre, thickness, hounsfield, placed } = planes.image;
  const mm = (value) => `${+value.toFixed(2)} mm`;
  Object.assign(context, { font: "13px sans-serif", textBaseline: "middle" });
  // Text gets a dark backing, or it would vanish on bone.
  const write = (text, left, top, textAlign, colour = INK.text) => {
    if (!text) return;
    const across = context.measureText(text).width + 4;
    const start = left - { left: 2, center: across / 2, right: across - 2 }[textAlign];
    Object.assign(context, { textAlign, fillStyle: "#000a" }).fillRect(start, top - 9, across, 17);
    Object.assign(context, { fillStyle: colour }).fillText(text, left, top);
  };
  const line = (strokeStyle, ...ends) => {
    Object.assign(context, { lineWidth: 1.5, strokeStyle }).stroke(new Path2D(`M ${ends.join(" ")}`));
  };

  const slice = planes.at[plane.through];
  const [first, last] = planes.slab(plane);
  if (planes.isVolume) {
    write(`${plane.name[0].toUpperCase()}${plane.name.slice(1)} ${slice + 1}/${size[plane.through]}`, 8, 14, "left");
    // Short ticks at the edges show where the other two planes cut this one.
    const [left, top] = toScreen(planes.at);
    line(INK.link, left, 24, left, 32);
    line(INK.link, 20, top, 28, top);
  }
  if (last > first) {
    write(
      `MIP${hounsfield ? ` ${mm((last - first + 1) * spacing[plane.through])}` : ""}`,
      width - 8,
      14,
      "right",
      INK.marker,
    );
  } else if (hounsfield && plane === PLANES.axial && (thickness || planes.isVolume)) {
    write(thickness ? `${mm(thickness)} thick` : `${mm(spacing[2])} apart`, width - 8, 14, "right");
  }
  if (placed) {
    const spots = [
      [10, height / 2],
      [width - 10, height / 2],
      [width / 2, 14],
      [width / 2, height - 12],
    ];
    spots.forEach((spot, side) => write(plane.marks[side], ...spot, "center"));
  }
  const values = planes.probe?.view === view && planes.valuesAt(plane, planes.probe.point);
  view.canvas.dataset.probe = values ? `${values.join(", ")}${hounsfield ? " HU" : ""}` : "";
  write(view.canvas.dataset.probe, 8, height - 30, "left");
  if (plane === PLANES.axial)
    write(`L ${Math.round(planes.window.level)}  W ${Math.round(planes.window.width)}`, 8, height - 12, "left");
  if (!hounsfield) return;

  const bar = [100, 50, 20, 10, 5, 2, 1].find((length) => length * perMm < 130) ?? 0.5;
  line(INK.text, width - 10 - bar * perMm, height - 10, width - 10, height - 10);
  write(mm(bar), width - 10, height - 22, "right");
  // The marker points at the nodule from well outside it, on the slices near its centre.
  if (planes.look.marker && Math.abs(slice - centre[plane.through]) * spacing[plane.through] < 5) {
    const [left, top] = toScreen(centre);
    for (const [dx, dy] of [
      [1, 1],
      [1, -1],
      [-1, 1],
      [-1, -1],
    ]) {
      line(INK.marker, ...[12 * perMm, 12 * perMm + 12].flatMap((far) => [left + dx * far, top + dy * far]));
    }
  }

  // A hairline with no fill, so that the margin shows on both sides of it. It is dotted where it is unsure.
  const contour = planes.outline?.path(plane, first, last);
  if (contour) {
    const onScreen = new Path2D();
    onScreen.addPath(contour, new DOMMatrix([stepX, 0, 0, stepY, x, y]));
    context.setLineDash(planes.outline.doubt ? [2, 2] : []);
    Object.assign(context, { lineWidth: 1.25, strokeStyle: INK.outline }).stroke(onScreen);
    context.setLineDash([]);
  }
  const drawCallipers = (callipers, ink, dashes) => {
    for (const calliper of callipers.filter((each) => each.plane === plane.name && each.start[plane.through] === slice)) {
      const ends = [toScreen(calliper.start), toScreen(calliper.end)];
      context.setLineDash(dashes);
      line(ink, ...ends.flat());
      context.setLineDash([]);
      for (const [left, top] of ends) context.strokeRect(left - 2, top - 2, 4, 4);
      // The length goes beyond the line's end, clear of what it measures.
      const [[startLeft, startTop], [left, top]] = ends;
      const angle = Math.atan2(top - startTop, left - startLeft);
      const length = `${lengthMm(calliper, planes.image).toFixed(1)} mm`;
      write(length, left + 44 * Math.cos(angle), top + 24 * Math.sin(angle), "center", ink);
    }
  };
  drawCallipers(planes.proposals, INK.outline, [3, 5]);
  drawCallipers(planes.callipers, INK.calliper, []);
}
