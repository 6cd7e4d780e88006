// Hands the browser a file that came through the page's own socket, so that it never has an address.

export default function ({ data }) {
  const bytes = new Uint8Array(data);
  const end = bytes.indexOf("\n".charCodeAt(0));
  const { click, name } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  // This function runs again whenever Streamlit redraws the element.
  const saved = (window.medsslDownloads ??= new Set());
  if (saved.has(click)) return;
  saved.add(click);
  const href = URL.createObjectURL(new Blob([bytes.subarray(end + 1)], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
