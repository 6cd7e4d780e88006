// A nodule's automatic outline, and the callipers that it proposes. Nothing here talks to the server.

// The contour stays this far, in voxels, from the centres on either side, so it holds just what was measured.
const CONTOUR_LEEWAY = 0.2;
const BLUR = [0.25, 0.5, 0.25];

class Outline {
  // `mask` is the box from `start` on, a bit for each voxel, in base 64.
  constructor({ mask, ...described }) {
    Object.assign(this, described, { bits: Uint8Array.from(atob(mask), (each) => each.charCodeAt(0)), paths: {} });
  }

  has(point) {
    const [x, y, z] = point.map((index, axis) => index - this.start[axis]);
    const [width, height, depth] = this.size;
    if (x < 0 || y < 0 || z < 0 || x >= width || y >= height || z >= depth) return false;
    const bit = (z * height + y) * width + x;
    return Boolean(this.bits[bit >> 3] & (128 >> (bit & 7)));
  }

  // The contour, in voxels, of what lies in the slices from `first` to `last`. It is null where there is nothing.
  path(plane, first, last) {
    const key = [plane.name, first, last].join();
    if (key in this.paths) return this.paths[key];
    const { across, down, through } = plane;
    const slices = Array.from({ length: last - first + 1 }, (_, n) => first + n);
    const [left, top] = [this.start[across], this.start[down]];
    const grid = Array.from({ length: this.size[down] }, (_, y) =>
      Array.from({ length: this.size[across] }, (_, x) =>
        slices.some((slice) => this.has(Object.assign([], { [across]: left + x, [down]: top + y, [through]: slice }))),
      ),
    );
    const loops = traceLoops(grid).map((loop) => loop.map(([x, y]) => [left + x, top + y]));
    return (this.paths[key] = loops.length ? new Path2D(loops.map(curveThrough).join(" ")) : null);
  }

  // The axes that the reader's own callipers leave room for. A lone calliper stands for the one that it lies along.
  proposals(callipers) {
    const lines = this.axes.map(([start, end]) => ({ plane: "axial", start, end, origin: "accepted" }));
    if (callipers.length !== 1) return callipers.length ? [] : lines;
    const direction = ({ start, end }) => Math.atan2(end[1] - start[1], end[0] - start[0]);
    const turn = direction(callipers[0]) - direction(lines[0]);
    return [lines[Math.abs(Math.cos(turn)) > Math.SQRT1_2 ? 1 : 0]];
  }

  get summary() {
    const whole = (value) => Math.round(value).toLocaleString("en").replace("-", "−");
    const parts = [
      `Mean diameter ${this.meanDiameterMm.toFixed(1)} mm`,
      this.volumeMm3 !== null && `${whole(this.volumeMm3)} mm³`,
      `${whole(this.coreHu)} HU`,
      `${whole(100 * this.solidFraction)}% solid`,
    ];
    return parts.filter(Boolean).join(" · ");
  }
}

// Walks round each island and hole of a grid of booleans, and puts a point on every side that faces out. The point
// lies where a blurred copy of the grid crosses one half, which takes the staircase out of the edge.
function traceLoops(grid) {
  const isIn = (x, y) => Boolean(grid[y]?.[x]);
  const blurred = (x, y) =>
    BLUR.reduce((sum, wy, j) => sum + wy * BLUR.reduce((row, wx, i) => row + wx * isIn(x + i - 1, y + j - 1), 0), 0);
  const visited = new Set();
  const walk = (x, y, dx, dy) => {
    const loop = [];
    while (isIn(x, y) && !isIn(x + dx, y + dy) && !visited.has([x, y, dx, dy].join())) {
      visited.add([x, y, dx, dy].join());
      const [here, there] = [blurred(x, y), blurred(x + dx, y + dy)];
      const far = here > there ? clamp((here - 0.5) / (here - there), CONTOUR_LEEWAY, 1 - CONTOUR_LEEWAY) : 0.5;
      loop.push([x + far * dx, y + far * dy]);
      // The next side is round this voxel's corner, straight on, or on the voxel that stands in the way.
      if (!isIn(x - dy, y + dx)) [dx, dy] = [-dy, dx];
      else if (!isIn(x - dy + dx, y + dx + dy)) [x, y] = [x - dy, y + dx];
      else [x, y, dx, dy] = [x - dy + dx, y + dx + dy, dy, -dx];
    }
    return loop;
  };
  // Every loop has a side that faces left.
  return grid.flatMap((row, y) => row.map((_, x) => walk(x, y, -1, 0))).filter((loop) => loop.length);
}

// A closed quadratic B-spline, as an SVG path.
function curveThrough(loop) {
  const halfway = (n) => loop.at(n).map((value, axis) => (value + loop[(n + 1) % loop.length][axis]) / 2);
  return `M ${halfway(-1)} ${loop.map((point, n) => `Q ${point} ${halfway(n)}`).join(" ")} Z`;
}
