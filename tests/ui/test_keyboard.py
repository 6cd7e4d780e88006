"""Every page at 1024 pixels, with no mouse."""

from playwright.sync_api import expect

from app import PAGES
from medssl.workflows.importing import label_import
from support.commands import exported, table
from support.screens import answers, case_shown, wait_until_idle

MAX_TABS = 80
# The name of the control that has the focus, or null if none has. A link counts only if its focus can be seen.
FOCUSED = """() => {
  let element = document.activeElement;
  if (element === document.body) return null;
  while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  const isHidden = element.matches("a") && getComputedStyle(element).outlineStyle === "none";
  return isHidden ? "" : (element.ariaLabel || (element.matches("main") ? "" : element.innerText)).trim();
}"""
OVERFLOW = """main => Math.max(main.scrollWidth - main.clientWidth, document.body.scrollWidth - innerWidth)"""


def reach(page, name, key="Tab"):
    """Press a key until the focus is on the control whose name has `name` as a line."""
    for _ in range(MAX_TABS):
        page.keyboard.press(key)
        focused = page.evaluate(FOCUSED)
        if focused is None:
            # Past the last control, Tab would go through the browser's own before it came back.
            page.get_by_role("link", name="Skip to main content").focus()
        elif name in focused.splitlines():
            return
    raise AssertionError(f"{key} never reaches '{name}' on {page.url}")


def press(page, name):
    reach(page, name)
    page.keyboard.press("Enter")


def fill(page, name, text):
    reach(page, name)
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def read(page):
    first = case_shown(page)
    press(page, "1 benign")
    press(page, "3 malignant")
    page.keyboard.press("Enter")
    expect(page.locator(".case-id")).not_to_have_text(first)
    # With an answer chosen, Enter on the next page's link must still be the link's.
    page.keyboard.press("2")


def browse(page):
    press(page, page.locator("[class*=st-key-card_] button").first.inner_text().strip())
    case_shown(page)


def history(page):
    reach(page, "Open a case")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your earlier answer: malignant")).to_be_visible()


def mark(page):
    press(page, "Saved scans")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def predictions(page):
    reach(page, "Case id contains")
    reach(page, "Fullscreen")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_text("Select a case to see")).to_be_hidden()


def export(page):
    with page.expect_download():
        press(page, "labels.csv")


def withdraw(page):
    fill(page, "Identifier", "nobody")
    expect(page.get_by_test_id("stAlert")).to_be_visible()


def study(page):
    reach(page, "Title")
    page.keyboard.type("Spring study")
    press(page, "Save")
    expect(page.get_by_text("Saved")).to_be_visible()


def agreement(page):
    press(page, page.get_by_role("button", name="Adjudicate").inner_text())
    case_shown(page)


def team(page):
    fill(page, "Name", "ann")
    expect(page.get_by_text("/invitation?token=")).to_be_visible()


# A page's main action. One that would start long work is named by its control, which only has to get the focus.
MAIN_ACTIONS = {
    "overview": "See the bias →",
    "read": read,
    "browse": browse,
    "history": history,
    "mark": mark,
    "agreement": agreement,
    "bias": "Start the audit",
    "train": "Start training",
    "predictions": predictions,
    "runs": "Keep published",
    "evaluation": "Import outcomes →",
    "import": "Preview",
    "export": export,
    "withdraw": withdraw,
    "team": team,
    "study": study,
}


def test_each_page_fits_1024_pixels_and_is_reached_and_used_by_keyboard(trained, serve, page, tmp_path):
    [first, *_] = exported(trained, "labels")
    other = next(name for name in trained.classes if name != first["label"])
    label_import.import_labels(trained, table(tmp_path, f"case_id,label,reader\n{first['case_id']},{other},second\n"))
    page.set_viewport_size({"width": 1024, "height": 768})
    page.goto(serve(trained).link)
    expect(page.get_by_text("Signed in as")).to_be_visible()
    n_before = len(answers(trained))
    for menu, names in PAGES.items():
        for name in names:
            if menu:
                press(page, menu)
                expect(page.get_by_role("menuitem", name=name.title())).to_be_visible()
                reach(page, name.title(), "ArrowDown")
                page.keyboard.press("Enter")
            else:
                press(page, name.title())
            expect(page).to_have_title(name.title())
            wait_until_idle(page)
            expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
            expect(page.get_by_test_id("stException")).to_have_count(0)
            assert page.get_by_test_id("stMain").evaluate(OVERFLOW) <= 0, name
            action = MAIN_ACTIONS[name]
            action(page) if callable(action) else reach(page, action)
            wait_until_idle(page)
    assert [label for _, label in answers(trained)[n_before:]] == ["malignant"]
