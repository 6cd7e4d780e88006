// A whole scan that arrives a few slices at a time, and the marks on it. Nothing here talks to the server.

const AIR_HU = -1024;
const MARK_RADIUS_MM = 12;
const SAME_MARK_MM = 3;

class WholeScan extends Planes {
  start(nSlices, marks) {
    // A slice's entry is its affine once it has arrived, or the reason why it cannot be shown.
    Object.assign(this, { slices: new Array(nSlices).fill(null), marks, image: null, at: null });
    const [{ context, canvas }] = this.views;
    context.clearRect(0, 0, canvas.width, canvas.height);
  }

  add({ number, size, spacing, affine, thickness, placed }, voxels) {
    if (!this.image) {
      const whole = [...size, this.slices.length];
      const empty = new Int16Array(size[0] * size[1] * whole[2]).fill(AIR_HU);
      const centre = whole.map((n) => n >> 1);
      this.load({ size: whole, spacing, thickness, placed, centre, channels: 1, hounsfield: true, voxels: empty });
      this.reset();
    }
    const fits = size.every((n, axis) => n === this.image.size[axis]);
    if (fits) this.image.voxels.set(voxels, number * voxels.length);
    this.slices[number] = fits ? affine : "This slice is not the size of the others.";
    this.views[0].key = null;
  }

  // The slice fills the canvas, however long the scan is.
  reset() {
    super.reset();
    const [x, y, z] = this.image.size.map((n, axis) => n * this.image.spacing[axis]);
    this.zoom = Math.max(1, z / Math.max(x, y));
    this.draw();
  }

  // Adds a mark at a point of the canvas, or removes the one that is there.
  toggle(left, top, maxMarks) {
    const { size, voxels } = this.image;
    const [x, y] = this.layout(this.views[0]).toImage(left, top);
    const [column, row] = [Math.round(x), Math.round(y)];
    if (column < 0 || row < 0 || column >= size[0] || row >= size[1]) return;
    // On a MIP, the click is on whichever slice gave the pixel.
    const [first, last] = this.slab(PLANES.axial);
    const valueAt = (slice) => voxels[(slice * size[1] + row) * size[0] + column];
    let slice = this.at[2];
    for (let each = first; each <= last; each++) if (valueAt(each) > valueAt(slice)) slice = each;
    if (!Array.isArray(this.slices[slice])) return;
    // Each slice has its own affine, which keeps a mark true in a tilted or unevenly spaced scan.
    const mm = this.slices[slice].map(([alongX, alongY, , origin]) => alongX * x + alongY * y + origin);
    const near = this.marks.findIndex((mark) => Math.hypot(...mark.mm.map((n, axis) => n - mm[axis])) < SAME_MARK_MM);
    if (near >= 0) this.marks.splice(near, 1);
    else if (this.marks.length < maxMarks) this.marks.push({ index: [x, y, slice], mm });
  }

  draw() {
    super.draw();
    const [view] = this.views;
    if (!this.at || !view.width) return;
    const { context, width, height } = view;
    const { toScreen, perMm } = this.layout(view);
    Object.assign(context, { strokeStyle: INK.marker, fillStyle: INK.marker, lineWidth: 1.5, textAlign: "center" });
    // A mark is a ball, so that it shows on the next slices too and no nodule is marked twice.
    this.marks.forEach(({ index }, count) => {
      const offMm = (index[2] - this.at[2]) * this.image.spacing[2];
      if (Math.abs(offMm) >= MARK_RADIUS_MM) return;
      const [left, top] = toScreen(index);
      const radius = Math.sqrt(MARK_RADIUS_MM ** 2 - offMm ** 2) * perMm;
      context.setLineDash(offMm ? [3, 4] : []);
      context.beginPath();
      context.arc(left, top, radius, 0, 2 * Math.PI);
      context.stroke();
      context.fillText(count + 1, left, top - radius - 9);
      if (!offMm) context.fillRect(left - 1, top - 1, 2, 2);
    });
    context.setLineDash([]);
    const shown = this.slices[this.at[2]];
    if (!Array.isArray(shown)) context.fillText(shown ?? "This slice has not arrived yet.", width / 2, height / 2);
  }
}
