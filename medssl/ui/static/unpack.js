// Reads what `pack` in ui/components.py wrote: a line of JSON, and then bytes.

function unpack(data) {
  const bytes = new Uint8Array(data);
  const end = bytes.indexOf("\n".charCodeAt(0));
  return { header: JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))), body: bytes.subarray(end + 1) };
}
