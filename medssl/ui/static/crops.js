// The voxels of the open case, and of those that may come next. Only the server's reply says which case is shown.

// A download that has taken this long is taken for dead. The largest crop needs as long at about 1 Mbit/s.
const DOWNLOAD_MS = 180_000;

class CropCache {
  constructor(signal) {
    // Each path's `image`, which is a promise, and the means to `stop` its download.
    this.entries = new Map();
    signal.addEventListener("abort", () => this.keepOnly([]));
  }

  get(path) {
    if (this.entries.has(path)) return this.entries.get(path).image;
    const stop = new AbortController();
    const entry = { stop, image: downloadCrop(path, stop) };
    this.entries.set(path, entry);
    entry.image.catch(() => this.entries.get(path) === entry && this.entries.delete(path));
    return entry.image;
  }

  // The crop that the reader is waiting for gets the connection to itself.
  getNow(path) {
    if (!this.entries.has(path)) this.keepOnly([]);
    return this.get(path);
  }

  keepOnly(paths) {
    for (const [path, { stop }] of this.entries) {
      if (paths.includes(path)) continue;
      stop.abort();
      this.entries.delete(path);
    }
  }
}

async function downloadCrop(path, stop) {
  const timer = setTimeout(() => stop.abort(), DOWNLOAD_MS);
  try {
    const response = await fetchOrThrow(path, { signal: stop.signal });
    const { header, body } = unpack(await response.arrayBuffer());
    return { ...header, voxels: await decompressSlice(body) };
  } finally {
    clearTimeout(timer);
  }
}
