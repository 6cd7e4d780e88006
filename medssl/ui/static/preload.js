// Loads a module that a later page will need. Running it blocks the tab, so it runs only if this page is still open.

// The page's own parts are loaded first.
const PAUSE_MS = 400;

export default function ({ data: path }) {
  let isOpen = true;
  setTimeout(() => {
    if (!isOpen) return;
    // The browser fetches and compiles it on other threads.
    const link = Object.assign(document.createElement("link"), { rel: "modulepreload", href: path });
    link.addEventListener("load", () => {
      link.remove();
      if (isOpen) import(link.href);
    });
    document.head.append(link);
  }, PAUSE_MS);
  return () => (isOpen = false);
}
