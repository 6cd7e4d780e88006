// What the viewer's requests have in common. ui/viewer/responses.py is the other half.

async function fetchOrThrow(path, options) {
  const response = await fetch(path, { ...options, cache: "no-store" });
  if (response.ok) return response;
  // Anything but plain text is a page, such as the one to sign in or a proxy's.
  const isSentence = response.headers.get("Content-Type")?.startsWith("text/plain");
  const otherwise = response.status === 401 ? "You are signed out." : `The server answered ${response.status}.`;
  throw new Error(isSentence ? await response.text() : otherwise, { cause: "refused" });
}

const whyNotFetched = (error) => (error.cause === "refused" ? error.message : "The server cannot be reached.");

// Reverses `compress_slice` in imaging/slice_codec.py.
async function decompressSlice(packed) {
  const inflated = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const voxels = new Int16Array(bytes.length / 2);
  for (let index = 0, value = 0; index < voxels.length; index++) {
    const folded = bytes[index] | (bytes[index + voxels.length] << 8);
    value = (value + ((folded >> 1) ^ -(folded & 1))) | 0;
    voxels[index] = value;
  }
  return voxels;
}
