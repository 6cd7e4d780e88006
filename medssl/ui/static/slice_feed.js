// Fetches one case's whole scan, outward from the slice that is wanted. ui/viewer/scan_routes.py is the other half.

// Slices beyond this are dropped, and fetched again if the reader comes back. It is 256 slices of 512 × 512.
const HELD_BYTES = 128 * 2 ** 20;
const SLICES_A_REQUEST = 6;
// One more is allowed for the slice that is wanted, so that a jump never waits behind them.
const REQUESTS_AHEAD = 2;

class SliceFeed {
  // `mayFetchAhead()` is false while something matters more. `onFailure` gets a sentence, and the feed is then closed.
  constructor(caseNumber, { onArrival, onFailure, mayFetchAhead }) {
    Object.assign(this, { path: `/scans/${caseNumber}`, onArrival, onFailure, mayFetchAhead });
    Object.assign(this, { life: new AbortController(), held: new Map(), asked: new Set(), nRequests: 0 });
    this.open().catch((error) => this.fail(error));
  }

  async open() {
    Object.assign(this, await (await fetchOrThrow(this.path, { signal: this.life.signal })).json());
    const [columns, rows] = this.slices[this.nodule].size ?? [1, 1];
    this.reach = Math.max(SLICES_A_REQUEST, Math.floor(HELD_BYTES / (2 * columns * rows) / 2));
    this.want(this.nodule);
  }

  close() {
    this.life.abort();
    this.held.clear();
  }

  fail(error) {
    if (this.life.signal.aborted) return;
    this.close();
    this.onFailure(whyNotFetched(error));
  }

  want(number) {
    this.wanted = clamp(number, 0, this.slices.length - 1);
    for (const each of this.held.keys()) if (!this.isInReach(each)) this.held.delete(each);
    this.fetchMore();
    this.onArrival();
  }

  isInReach(number) {
    return Math.abs(number - this.wanted) <= this.reach;
  }

  // A slice that the source could not give is a sentence, and has nothing to fetch.
  lacks(number) {
    const exists = typeof this.slices[number] === "object";
    return exists && this.isInReach(number) && !this.held.has(number) && !this.asked.has(number);
  }

  fetchMore() {
    if (!this.slices || this.life.signal.aborted) return;
    if (this.lacks(this.wanted) && this.nRequests <= REQUESTS_AHEAD) this.request([this.wanted]);
    // Until the wanted slice is here, it has the connection to itself.
    if (this.lacks(this.wanted) || this.asked.has(this.wanted) || !this.mayFetchAhead()) return;
    for (let distance = 1; distance <= this.reach && this.nRequests < REQUESTS_AHEAD; distance++) {
      for (const direction of [1, -1]) {
        const run = [];
        let next = this.wanted + direction * distance;
        for (; run.length < SLICES_A_REQUEST && this.lacks(next); next += direction) run.push(next);
        if (run.length && this.nRequests < REQUESTS_AHEAD) this.request(run);
      }
    }
  }

  // `run` is neighbouring slices, the most urgent first.
  async request(run) {
    run.forEach((number) => this.asked.add(number));
    this.nRequests++;
    try {
      const first = Math.min(...run);
      const path = `${this.path}/${this.copy}/${first}/${run.length}`;
      const response = await fetchOrThrow(path, { signal: this.life.signal });
      const { header, body } = unpack(await response.arrayBuffer());
      let end = 0;
      const parts = header.lengths.map((length) => body.subarray(end, (end += length)));
      for (const number of run) {
        // Unpacking takes time from whatever matters more, and the slice can be fetched again.
        const isWorthIt = number === this.wanted || this.mayFetchAhead();
        const voxels = isWorthIt && (await decompressSlice(parts[number - first]));
        if (this.life.signal.aborted) return;
        this.asked.delete(number);
        if (voxels && this.isInReach(number)) this.held.set(number, voxels);
        if (number === this.wanted) this.onArrival();
      }
    } catch (error) {
      return this.fail(error);
    }
    this.nRequests--;
    this.fetchMore();
  }
}
