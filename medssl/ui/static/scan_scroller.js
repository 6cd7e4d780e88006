// A case's whole scan, one axial slice at a time. The picture and its number only ever change together.

const PAGE_SLICES = 10;
// Within this part of a slice's spacing, a slice of the scan is one of the crop's.
const SAME_SLICE = 0.05;

class ScanScroller extends Planes {
  // `crop` holds the callipers. `onChange` is told when the scan comes or goes, with the cause if it fails.
  constructor(element, crop, { onChange, mayFetchAhead }, signal) {
    super(element, crop.look, signal);
    Object.assign(this, { crop, onChange, mayFetchAhead, slider: element.querySelector("input") });
    this.slider.addEventListener("input", () => this.goTo(this.slider.valueAsNumber), { signal });
    // While it had the focus, the viewer's keys would be its own.
    for (const type of ["pointerup", "change"]) this.slider.addEventListener(type, () => this.slider.blur(), { signal });
    signal.addEventListener("abort", () => this.feed?.close());
  }

  get isShown() {
    return !this.element.hidden;
  }

  get measuring() {
    return this.crop.measuring;
  }

  // The crop stays on show until the first slice is here.
  open(caseNumber) {
    this.isWanted = true;
    this.feed ??= new SliceFeed(caseNumber, {
      onArrival: () => this.showWanted(),
      onFailure: (cause) => {
        this.forget();
        this.onChange(`The whole scan cannot be shown. ${cause}`);
      },
      mayFetchAhead: () => this.isWanted && this.mayFetchAhead(),
    });
    if (this.feed.slices) this.goTo(this.feed.wanted);
  }

  // The slice and the zoom are kept for the reader's return.
  close() {
    this.isWanted = false;
    this.element.hidden = true;
    this.crop.element.hidden = false;
    this.crop.draw();
    this.onChange();
  }

  forget() {
    this.feed?.close();
    Object.assign(this, { feed: null, image: null, at: null, number: null });
    if (this.isWanted) this.close();
  }

  goTo(number) {
    this.feed.want(number);
  }

  goToNodule() {
    this.goTo(this.feed.nodule);
  }

  scroll(steps) {
    this.goTo(this.feed.wanted + steps);
  }

  reset() {
    this.goToNodule();
    super.reset();
  }

  showWanted() {
    if (!this.isWanted) return;
    const { slices, held, wanted, nodule } = this.feed;
    const wasShown = this.isShown;
    if (held.has(wanted) || typeof slices[wanted] === "string") {
      if (wanted !== this.number || !wasShown) this.show(wanted);
    } else if (!wasShown) return;
    Object.assign(this.slider, { max: slices.length - 1, value: wanted });
    this.element.style.setProperty("--nodule", nodule / Math.max(slices.length - 1, 1));
    this.element.querySelector(".slice-number").textContent = `Slice ${this.number + 1} of ${slices.length}`;
    this.element.querySelector(".fetching").textContent = wanted === this.number ? "" : "Fetching…";
    if (!wasShown) this.onChange();
  }

  show(number) {
    const { slices, held, nodule } = this.feed;
    this.number = number;
    this.problem = held.has(number) ? null : slices[number];
    // A slice that is missing is drawn as air, with its cause written on it.
    const layout = this.problem ? { ...this.crop.image, ...this.image } : slices[number];
    const voxels = held.get(number) ?? new Int16Array(layout.voxels.length).fill(-1024);
    // The nodule's own slice is marked however thick it is.
    const off = number === nodule ? 0 : this.problem ? Infinity : layout.centre[2];
    this.load({ ...layout, centre: [layout.centre[0], layout.centre[1], off], voxels, channels: 1, hounsfield: true });
    this.takeCallipers(this.problem ? null : layout);
    this.element.hidden = false;
    this.crop.element.hidden = true;
    // Its size is otherwise known only a frame later, and that frame would show an earlier picture.
    const [view] = this.views;
    if (!view.width) Object.assign(view, { width: view.canvas.clientWidth, height: view.canvas.clientHeight });
    this.at ? this.draw() : super.reset();
  }

  // Callipers are kept in the crop's indices. A slice is parallel to the crop's own, so the two differ by a shift.
  takeCallipers(layout) {
    const { centre, spacing } = this.crop.image;
    this.shift = layout && centre.map((index, axis) => index - (layout.centre[axis] * layout.spacing[axis]) / spacing[axis]);
    if (layout && Math.abs(this.shift[2] - Math.round(this.shift[2])) < SAME_SLICE) this.shift[2] = Math.round(this.shift[2]);
    this.callipers = layout ? shifted(this.crop.callipers, this.shift.map((index) => -index)) : [];
    this.lastTaken = JSON.stringify(this.callipers);
  }

  giveCallipers() {
    if (!this.shift) this.callipers = [];
    const now = JSON.stringify(this.callipers);
    if (now !== this.lastTaken) this.crop.callipers = shifted(this.callipers, this.shift);
    this.lastTaken = now;
  }

  // Every change to a calliper is followed by a draw.
  draw() {
    if (!this.at || !this.isShown) return;
    this.giveCallipers();
    super.draw();
    const [{ canvas, context, width, height }] = this.views;
    canvas.dataset.slice = this.number;
    if (!this.problem) return;
    Object.assign(context, { fillStyle: INK.marker, textAlign: "center" });
    context.fillText(this.problem, width / 2, height / 2, width - 40);
  }
}

// The rounding makes a shift and its reverse cancel exactly, which is how a calliper finds its slice again.
function shifted(callipers, shift) {
  const moved = (point) => point.map((index, axis) => Math.round((index + shift[axis]) * 1e9) / 1e9);
  return callipers.map((each) => ({ ...each, start: moved(each.start), end: moved(each.end) }));
}
