// A whole scan that arrives a few slices at a time, and the marks on it. Nothing here talks to the server.

const AIR_HU = -1024;
const MARK_RADIUS_MM = 12;
const SAME_MARK_MM = 3;

class WholeScan extends Planes {
  start(nSlices, marks) {
    // A slice's entry is its affine once it has arrived, or the reason why it cannot be shown.
    Object.assign(this, { slices: new Array(nSlices).fill(null), marks, taken: [], image: null, at: null });
    const [{ context, canvas }] = this.views;
    context.clearRect(0, 0, canvas.width, canvas.height);
  }

  add({ number, size, spacing, affine, thickness, placed, voxels }) {
    if (!this.image) {
      const whole = [size[0], size[1], this.slices.length];
      const empty = new Int16Array(size[0] * size[1] * whole[2]).fill(AIR_HU);
      const centre = whole.map((n) => n >> 1);
      this.load({ size: whole, spacing, thickness, placed, centre, channels: 1, hounsfield: true, voxels: empty });
      this.reset();
    }
    const fits = size[0] === this.image.size[0] && size[1] === this.image.size[1];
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

  // The places that have a case already. Each gets its ring once its slice has arrived.
  showTaken(places) {
    this.taken = places
      .map(({ name, point_mm: mm }) => ({ name, mm, index: this.indexOf(mm) }))
      .filter(({ index }) => index);
  }

  indexOf(mm) {
    let nearest = null;
    this.slices.forEach((affine, slice) => {
      if (!Array.isArray(affine)) return;
      // The affine's columns are at right angles, so each index is a projection.
      const [x, y, off] = [0, 1, 2].map((axis) => {
        const along = affine.reduce((sum, row, n) => sum + row[axis] * (mm[n] - row[3]), 0);
        return along / affine.reduce((sum, row) => sum + row[axis] ** 2, 0);
      });
      if (Math.abs(off) < (nearest?.off ?? 1)) nearest = { index: [x, y, slice], off: Math.abs(off) };
    });
    return nearest?.index;
  }

  // The place in the scan at a point of the canvas, or null if there is none.
  placeAt(left, top) {
    const { size, voxels } = this.image;
    const [x, y] = this.layout(this.views[0]).toImage(left, top);
    const [column, row] = [Math.round(x), Math.round(y)];
    if (column < 0 || row < 0 || column >= size[0] || row >= size[1]) return null;
    // On a MIP, the click is on whichever slice gave the pixel.
    const [first, last] = this.slab(PLANES.axial);
    const valueAt = (slice) => voxels[(slice * size[1] + row) * size[0] + column];
    let slice = this.at[2];
    for (let each = first; each <= last; each++) if (valueAt(each) > valueAt(slice)) slice = each;
    if (!Array.isArray(this.slices[slice])) return null;
    // Each slice has its own affine, which keeps a mark true in a tilted or unevenly spaced scan.
    const mm = this.slices[slice].map(([alongX, alongY, , origin]) => alongX * x + alongY * y + origin);
    return { index: [x, y, slice], mm };
  }

  // The nearest mark or case whose ring, as it is drawn on this slice, holds a place. With `onlyMiddle`, the place
  // must be too close to its middle to be another nodule.
  ringAround(place, onlyMiddle) {
    const clicked = [place.index[0], place.index[1], this.at[2]];
    const drawnMm = ({ index }) => Math.hypot(...index.map((n, axis) => (n - clicked[axis]) * this.image.spacing[axis]));
    const apartMm = ({ mm }) => Math.hypot(...mm.map((n, axis) => n - place.mm[axis]));
    return [...this.marks, ...this.taken]
      .filter((ring) => apartMm(ring) < SAME_MARK_MM || (!onlyMiddle && drawnMm(ring) < MARK_RADIUS_MM))
      .sort((one, other) => apartMm(one) - apartMm(other))[0];
  }

  draw() {
    super.draw();
    const [view] = this.views;
    if (!this.at || !view.width) return;
    const { context, width, height } = view;
    Object.assign(context, { lineWidth: 1.5, textAlign: "center" });
    for (const { index, name } of this.taken) this.drawRing(view, index, name, INK.link);
    this.marks.forEach(({ index }, count) => this.drawRing(view, index, count + 1, INK.marker));
    const shown = this.slices[this.at[2]];
    context.fillStyle = INK.marker;
    if (!Array.isArray(shown)) context.fillText(shown ?? "This slice has not arrived yet.", width / 2, height / 2);
  }

  // A mark is a ball, so that it shows on the next slices too and no nodule is marked twice.
  drawRing(view, index, label, ink) {
    const offMm = (index[2] - this.at[2]) * this.image.spacing[2];
    if (Math.abs(offMm) >= MARK_RADIUS_MM) return;
    const { context } = view;
    const { toScreen, perMm } = this.layout(view);
    const [left, top] = toScreen(index);
    const radius = Math.sqrt(MARK_RADIUS_MM ** 2 - offMm ** 2) * perMm;
    Object.assign(context, { strokeStyle: ink, fillStyle: ink });
    context.setLineDash(offMm ? [3, 4] : []);
    context.beginPath();
    context.arc(left, top, radius, 0, 2 * Math.PI);
    context.stroke();
    context.setLineDash([]);
    context.fillText(label, left, top - radius - 9);
    if (!offMm) context.fillRect(left - 1, top - 1, 2, 2);
  }
}
