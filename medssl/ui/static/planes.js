// Draws one crop in three planes. Nothing here talks to the server.

const WINDOWS = { lung: { level: -600, width: 1500 }, soft: { level: 40, width: 400 } };

// Axes are 0, 1, 2 for x (to the left), y (to the back) and z (to the head). `up` turns the head upwards.
const PLANES = {
  axial: { across: 0, down: 1, through: 2, up: false, marks: ["R", "L", "A", "P"] },
  coronal: { across: 0, down: 2, through: 1, up: true, marks: ["R", "L", "S", "I"] },
  sagittal: { across: 1, down: 2, through: 0, up: true, marks: ["A", "P", "S", "I"] },
};

class Planes {
  constructor(element, signal) {
    this.element = element;
    this.canvases = [...element.querySelectorAll("canvas")];
    this.scratch = document.createElement("canvas");
    this.window = "lung";
    this.marker = true;
    this.active = 0;
    this.wheel = 0;
    this.canvases.forEach((canvas, number) => {
      canvas.addEventListener("pointerenter", () => this.activate(number), { signal });
      canvas.addEventListener("wheel", (event) => this.onWheel(event, number), { signal, passive: false });
      for (const type of ["pointerdown", "pointermove"]) {
        canvas.addEventListener(type, (event) => event.buttons === 1 && this.pointAt(event, canvas), { signal });
      }
    });
    const sizes = new ResizeObserver(() => this.draw());
    sizes.observe(element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  get isVolume() {
    return this.crop?.size[2] > 1;
  }

  load(crop, buffer) {
    this.crop = crop;
    this.voxels = crop.hounsfield ? new Int16Array(buffer) : new Uint8Array(buffer);
    this.element.classList.toggle("single", !this.isVolume);
    this.canvases.slice(1).forEach((canvas) => (canvas.hidden = !this.isVolume));
    this.activate(this.active);
    this.recentre();
  }

  activate(number) {
    this.active = this.isVolume ? (number + 3) % 3 : 0;
    this.canvases.forEach((canvas, each) => canvas.classList.toggle("active", each === this.active));
  }

  recentre() {
    this.at = [0, 0, 0];
    this.crop.centre.forEach((index, axis) => this.moveTo(axis, index));
    this.draw();
  }

  moveTo(axis, index) {
    this.at[axis] = Math.max(0, Math.min(this.crop.size[axis] - 1, Math.round(index)));
  }

  scroll(steps) {
    const axis = PLANES[this.canvases[this.active].dataset.plane].through;
    this.moveTo(axis, this.at[axis] + steps);
    this.draw();
  }

  onWheel(event, number) {
    if (!this.isVolume || event.ctrlKey) return;
    event.preventDefault();
    this.activate(number);
    // A wheel's notch is one slice. A touchpad sends many small steps, which add up to one.
    this.wheel += event.deltaMode ? event.deltaY * 40 : event.deltaY;
    if (Math.abs(this.wheel) >= 30) {
      this.scroll(-Math.sign(this.wheel));
      this.wheel = 0;
    }
  }

  pointAt(event, canvas) {
    const plane = PLANES[canvas.dataset.plane];
    const { x, y, stepX, stepY } = this.layout(canvas, plane);
    this.moveTo(plane.across, (event.offsetX - x) / stepX);
    this.moveTo(plane.down, (event.offsetY - y) / stepY);
    this.draw();
  }

  // Where the centre of voxel (0, 0) lies on the canvas, and the step to the next. All planes share one scale.
  layout(canvas, plane) {
    const { size, spacing } = this.crop;
    const extent = Math.max(...size.map((n, axis) => (n > 1 ? n * spacing[axis] : 0)));
    const perMm = Math.min(canvas.clientWidth, canvas.clientHeight) / extent;
    const stepX = spacing[plane.across] * perMm;
    const stepY = spacing[plane.down] * perMm * (plane.up ? -1 : 1);
    const x = (canvas.clientWidth - (size[plane.across] - 1) * stepX) / 2;
    const y = (canvas.clientHeight - (size[plane.down] - 1) * stepY) / 2;
    return { x, y, stepX, stepY, perMm };
  }

  slice(plane) {
    const { size, channels, hounsfield } = this.crop;
    const strides = [channels, channels * size[0], channels * size[0] * size[1]];
    const { level, width } = hounsfield ? WINDOWS[this.window] : { level: 127.5, width: 255 };
    const image = new ImageData(size[plane.across], size[plane.down]);
    let pixel = 0;
    for (let row = 0; row < image.height; row++) {
      let voxel = this.at[plane.through] * strides[plane.through] + row * strides[plane.down];
      for (let column = 0; column < image.width; column++, voxel += strides[plane.across]) {
        for (let colour = 0; colour < 3; colour++) {
          image.data[pixel++] = ((this.voxels[voxel + (colour % channels)] - level) / width + 0.5) * 255;
        }
        image.data[pixel++] = 255;
      }
    }
    return image;
  }

  draw() {
    if (!this.crop) return;
    for (const canvas of this.canvases.filter((each) => each.clientWidth)) {
      const plane = PLANES[canvas.dataset.plane];
      const layout = this.layout(canvas, plane);
      const image = this.slice(plane);
      Object.assign(this.scratch, { width: image.width, height: image.height });
      this.scratch.getContext("2d").putImageData(image, 0, 0);
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      const context = canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      context.save();
      context.transform(layout.stepX, 0, 0, layout.stepY, layout.x, layout.y);
      context.imageSmoothingQuality = "high";
      context.drawImage(this.scratch, -0.5, -0.5);
      context.restore();
      canvas.dataset.slice = this.at[plane.through];
      this.annotate(context, canvas, plane, layout);
    }
  }

  annotate(context, canvas, plane, { x, y, stepX, stepY, perMm }) {
    const { size, spacing, centre, hounsfield, placed } = this.crop;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const write = (text, left, top, textAlign) => {
      Object.assign(context, { font: "13px sans-serif", textAlign, textBaseline: "middle", lineJoin: "round" });
      Object.assign(context, { lineWidth: 3, strokeStyle: "#000c", fillStyle: "#e8edf2" });
      context.strokeText(text, left, top);
      context.fillText(text, left, top);
    };
    const line = (colour, ...ends) => {
      Object.assign(context, { lineWidth: 1.5, strokeStyle: colour });
      context.stroke(new Path2D(`M ${ends.join(" ")}`));
    };
    if (this.isVolume) {
      const name = canvas.dataset.plane;
      write(`${name[0].toUpperCase()}${name.slice(1)} ${this.at[plane.through] + 1}/${size[plane.through]}`, 8, 14, "left");
    }
    if (placed) {
      const spots = [[10, height / 2], [width - 10, height / 2], [width / 2, 14], [width / 2, height - 12]];
      plane.marks.forEach((mark, side) => write(mark, ...spots[side], "center"));
    }
    if (!hounsfield) return;
    line("#e8edf2", width - 10 - 10 * perMm, height - 10, width - 10, height - 10);
    write("10 mm", width - 10, height - 22, "right");
    if (plane === PLANES.axial) write(`L ${WINDOWS[this.window].level}  W ${WINDOWS[this.window].width}`, 8, height - 12, "left");
    // Ticks that point at the nodule from well outside it, on the slices near its centre.
    if (this.marker && Math.abs(this.at[plane.through] - centre[plane.through]) * spacing[plane.through] < 5) {
      const [left, top] = [x + centre[plane.across] * stepX, y + centre[plane.down] * stepY];
      for (const [dx, dy] of [[1, 1], [1, -1], [-1, 1], [-1, -1]]) {
        line("#f0e442", ...[12, 14].flatMap((mm) => [left + dx * mm * perMm, top + dy * mm * perMm]));
      }
    }
  }
}
