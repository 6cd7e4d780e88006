"""Scripts that time the viewer from inside the page."""

from playwright.sync_api import Page

from support.screens import go

VIEWER = ".viewer[data-showing]"
# Each acts inside the page and times itself there, so that the driver's own round trips are not counted.
TIMED = """async (root) => {
  const press = (key, on = window) => on.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const changed = (attribute) => new Promise((done) =>
    new MutationObserver(done).observe(root, { attributeFilter: [attribute], subtree: true }));
  const images = () => [...root.querySelectorAll("img")];
  const before = images().map((image) => image.src);
  const replaced = async (count) => {
    while (images().filter((image, i) => image.src !== before[i]).length < count) await changed("src");
    await Promise.all(images().map((image) => image.decode()));
  };
  const step = (window.up = !window.up) ? "ArrowUp" : "ArrowDown";
  const finish = () =>
    root.querySelectorAll("canvas").forEach((each) => each.getContext("2d").getImageData(0, 0, 1, 1));
  let start = performance.now();
  %s
  return performance.now() - start;
}"""
NEXT = 'start = performance.now(); press("Enter"); await changed("data-showing"); await painted();'
ANSWER, SKIP = (TIMED % f'press("{key}"); {NEXT}' for key in "1s")
# A class, an option and a number. The third question is optional.
FORM_ANSWER = TIMED % f'press("1"); press("2"); document.execCommand("insertText", false, "8,5"); {NEXT}'


def visit(page: Page, name: str, ready: str) -> None:
    """Go to a page, and wait for the selector `ready`."""
    go(page, name)
    page.locator(ready).first.wait_for(timeout=120_000)
