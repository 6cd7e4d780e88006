// Draws one image in up to three planes. Nothing here talks to the server.

const WINDOWS = { l: { level: -600, width: 1500 }, t: { level: 40, width: 400 }, b: { level: 400, width: 1800 } };
const PICTURE_WINDOW = { level: 127.5, width: 255 };
const SLABS_MM = [0, 5, 10, 20];

// Axes are 0, 1, 2 for x (to the left), y (to the back) and z (to the head). `up` turns the head upwards.
const PLANES = {
  axial: { name: "axial", across: 0, down: 1, through: 2, up: false, marks: "RLAP" },
  coronal: { name: "coronal", across: 0, down: 2, through: 1, up: true, marks: "RLSI" },
  sagittal: { name: "sagittal", across: 1, down: 2, through: 0, up: true, marks: "APSI" },
};

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

class Planes {
  // `look` holds the window, slab and marker. It outlasts the case, and the whole slice shares it.
  constructor(element, look, signal) {
    Object.assign(this, { element, look, active: 0, callipers: [] });
    this.views = [...element.querySelectorAll("canvas")].map((canvas) => ({
      canvas,
      context: canvas.getContext("2d", { alpha: false }),
      plane: PLANES[canvas.dataset.plane],
    }));
    // Sizes are read here and not while drawing, where reading one would force a layout.
    const sizes = new ResizeObserver(() => {
      for (const view of this.views)
        Object.assign(view, { width: view.canvas.clientWidth, height: view.canvas.clientHeight });
      this.draw();
    });
    this.views.forEach(({ canvas }) => sizes.observe(canvas));
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  get isVolume() {
    return this.image?.size[2] > 1;
  }

  // The callipers that the outline on show proposes. They are not the reader's until they are accepted or dragged.
  get proposals() {
    return this.outline?.proposals(this.callipers) ?? [];
  }

  get window() {
    return this.look.window ?? (this.image.hounsfield ? WINDOWS.l : PICTURE_WINDOW);
  }

  load(image) {
    this.image = image;
    this.strides = [1, image.size[0], image.size[0] * image.size[1]].map((stride) => stride * image.channels);
    this.element.classList.toggle("single", !this.isVolume);
    this.views.slice(1).forEach(({ canvas }) => (canvas.hidden = !this.isVolume));
    this.activate(this.active);
  }

  activate(number) {
    this.active = this.isVolume ? (number + 3) % 3 : 0;
    this.views.forEach(({ canvas }, each) => canvas.classList.toggle("active", each === this.active));
  }

  reset() {
    const { centre, size } = this.image;
    // `at` is the slice shown along each axis, and `focus` the point in the middle of every canvas.
    Object.assign(this, { at: [0, 0, 0], focus: size.map((n) => (n - 1) / 2), zoom: 1, probe: null });
    centre.forEach((index, axis) => this.moveTo(axis, index));
    this.draw();
  }

  moveTo(axis, index) {
    this.at[axis] = clamp(Math.round(index), 0, this.image.size[axis] - 1);
  }

  scroll(steps) {
    const axis = this.views[this.active].plane.through;
    this.moveTo(axis, this.at[axis] + steps);
    this.draw();
  }

  // The finding stays where it is on the screen.
  zoomBy(factor) {
    const zoom = clamp(this.zoom * factor, 0.5, 16);
    this.focus = this.focus.map((index, axis) => index + (this.image.centre[axis] - index) * (1 - this.zoom / zoom));
    this.zoom = zoom;
    this.draw();
  }

  // Where the centre of voxel 0 lies on the canvas, and the step to the next. All planes share one scale.
  layout({ plane, width, height }) {
    const { size, spacing } = this.image;
    const extent = Math.max(...size.map((n, axis) => (n > 1 ? n * spacing[axis] : 0)));
    const perMm = (this.zoom * Math.min(width, height)) / extent;
    const stepX = spacing[plane.across] * perMm;
    const stepY = spacing[plane.down] * perMm * (plane.up ? -1 : 1);
    const x = width / 2 - this.focus[plane.across] * stepX;
    const y = height / 2 - this.focus[plane.down] * stepY;
    const toScreen = (point) => [x + point[plane.across] * stepX, y + point[plane.down] * stepY];
    const toImage = (left, top) =>
      Object.assign([...this.at], { [plane.across]: (left - x) / stepX, [plane.down]: (top - y) / stepY });
    return { x, y, stepX, stepY, perMm, toScreen, toImage };
  }

  // The first and last slice of the slab whose maximum is shown. Without one, both are the current slice.
  slab(plane) {
    const axis = plane.through;
    const reach = this.look.slabMm && Math.max(1, Math.round((this.look.slabMm / this.image.spacing[axis] - 1) / 2));
    return [Math.max(0, this.at[axis] - reach), Math.min(this.image.size[axis] - 1, this.at[axis] + reach)];
  }

  // What is drawn at a point, for each channel, or null outside the image.
  valuesAt(plane, point) {
    const { size, channels, voxels } = this.image;
    const [column, row] = [Math.round(point[plane.across]), Math.round(point[plane.down])];
    if (column < 0 || row < 0 || column >= size[plane.across] || row >= size[plane.down]) return null;
    const [first, last] = this.slab(plane);
    const start = column * this.strides[plane.across] + row * this.strides[plane.down];
    return Array.from({ length: channels }, (_, channel) =>
      highest(voxels, start + channel, this.strides[plane.through], first, last),
    );
  }

  // Puts the plane's windowed pixels on a small canvas of its own, unless they are there already.
  render(view) {
    const { size, channels, voxels } = this.image;
    const { across, down, through } = view.plane;
    const [first, last] = this.slab(view.plane);
    const { level, width } = this.window;
    const key = [first, last, level, width].join();
    if (view.key === key && view.voxels === voxels) return;
    const [columns, rows] = [size[across], size[down]];
    if (view.small?.width !== columns || view.small.height !== rows)
      Object.assign(view, { small: new OffscreenCanvas(columns, rows), pixels: new ImageData(columns, rows) });
    const { data } = view.pixels;
    for (let row = 0, out = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++, out += 4) {
        const start = row * this.strides[down] + column * this.strides[across];
        for (let colour = 0, value; colour < 3; colour++) {
          if (colour < channels) value = highest(voxels, start + colour, this.strides[through], first, last);
          data[out + colour] = ((value - level) / width + 0.5) * 255;
        }
        data[out + 3] = 255;
      }
    }
    Object.assign(view, { key, voxels });
    view.small.getContext("2d").putImageData(view.pixels, 0, 0);
  }

  draw() {
    if (!this.at) return;
    for (const view of this.views.filter(({ width }) => width)) {
      const { canvas, context } = view;
      const layout = this.layout(view);
      const size = {
        width: Math.round(view.width * devicePixelRatio),
        height: Math.round(view.height * devicePixelRatio),
      };
      if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
      this.render(view);
      context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      context.clearRect(0, 0, view.width, view.height);
      context.save();
      context.transform(layout.stepX, 0, 0, layout.stepY, layout.x, layout.y);
      context.drawImage(view.small, -0.5, -0.5);
      context.restore();
      canvas.dataset.slice = this.at[view.plane.through];
      drawOverlay(this, view, layout);
    }
  }
}

function highest(voxels, start, stride, first, last) {
  let value = voxels[start + first * stride];
  for (let slice = first + 1; slice <= last; slice++) value = Math.max(value, voxels[start + slice * stride]);
  return value;
}
