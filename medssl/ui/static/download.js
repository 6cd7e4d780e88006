// Hands the browser a file that came through the page's own socket, so that it never has an address.

export default function ({ data }) {
  const { header, body } = unpack(data);
  const { click, name } = header;
  // This function runs again whenever Streamlit redraws the element.
  const saved = (window.medsslDownloads ??= new Set());
  if (saved.has(click)) return;
  saved.add(click);
  const href = URL.createObjectURL(new Blob([body], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
