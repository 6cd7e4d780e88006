"""What a person does in the browser."""

from playwright.sync_api import expect

from support.commands import exported

# The slices of the scans that tests mark: pixels a side, and their size.
SIDE = 200
PIXEL_MM = 0.9
# Where the viewer sends its answers and requests.
MESSAGES = "**/desks/*/messages/*"


def go(page, name):
    """Click a page's link in the top bar, looking through the menus for it."""
    bar = page.get_by_test_id("stHeader")
    expect(bar.get_by_role("link", name="Overview")).to_be_visible()
    link = bar.get_by_role("link", name=name, exact=True).or_(page.get_by_role("menuitem", name=name, exact=True))
    for menu in bar.get_by_test_id("stTopNavSection").all():
        if link.is_visible():
            break
        menu.click()
        expect(page.locator(f"[id='{menu.get_attribute('aria-controls')}']")).to_be_visible()
    link.click()


def open_page(page, server, name):
    """Sign in, and go straight to a page."""
    page.goto(server.link)
    page.goto(f"{server.url}/{name}")


def case_shown(page):
    """Return the id of the case in the viewer, once there is one."""
    expect(page.locator(".case-id")).not_to_be_empty()
    return page.locator(".case-id").text_content()


def answer(page, *keys):
    """Press `keys`, then Enter, and wait for the next case. Returns the id of the one answered."""
    case_id = case_shown(page)
    for key in (*keys, "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".case-id")).not_to_have_text(case_id)
    return case_id


def answers(project):
    """Every answer and skip in the log, as (case id, label or reason)."""
    return [
        (row["case_id"], row["label"] or row["reason"])
        for row in exported(project, "log")
        if row["label"] or row["reason"]
    ]


def signed_in_tabs(context, server, link, *names):
    """Sign a browser in, and open a tab on each of the pages."""
    context.request.get(link)
    tabs = [context.new_page() for _ in names]
    for tab, name in zip(tabs, names, strict=True):
        tab.goto(f"{server.url}/{name}")
        expect(tab.get_by_text("Signed in as")).to_be_visible()
    return tabs


def click_case(page, row):
    """Click the case in a row of the page's table, counting from 0."""
    expect(page.get_by_role("combobox", name="Open a case")).to_be_visible()
    wait_until_idle(page)
    table = page.get_by_test_id("stDataFrame")
    # The table is a canvas, and ignores a click until it has drawn its cells.
    expect(table.get_by_test_id(f"glide-cell-0-{row}")).to_be_attached()
    table.click(position={"x": 60, "y": 50 + 34 * row}, delay=50)


def wait_until_idle(page):
    """Wait until the page's script has ended."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def drag_on_crop(page, start, end):
    """Drag between two places, given in pixels from the middle of the axial plane."""
    x, y, width, height = page.locator(".crop canvas").first.bounding_box().values()
    page.mouse.move(x + width / 2 + start[0], y + height / 2 + start[1])
    page.mouse.down()
    page.mouse.move(x + width / 2 + end[0], y + height / 2 + end[1])
    page.mouse.up()


class Line:
    """A tab's line to the server, on which messages can be lost, and which can be cut."""

    def __init__(self, tab):
        self.loses_answers = False
        self.loses_everything = False
        self._tab = tab
        self._ends = ()
        tab.route_web_socket("**/_stcore/stream", self._connect)
        tab.route(MESSAGES, self._post)

    def cut(self):
        """Take the tab offline, and close its socket."""
        self._tab.context.set_offline(True)
        for end in self._ends:
            end.close()

    def mend(self):
        """Put the tab back online."""
        self.loses_everything = False
        self._tab.context.set_offline(False)

    def _post(self, route):
        if self.loses_everything or self.loses_answers:
            route.abort()
        else:
            route.continue_()

    def _connect(self, socket):
        server = socket.connect_to_server()
        self._ends = (server, socket)

        def to_server(message):
            if not self.loses_everything:
                server.send(message)

        socket.on_message(to_server)


def press(page, name):
    """Click the button of that name."""
    page.get_by_role("button", name=name).click()


def upload(page, part, *paths):
    """Give files to one of the Import page's uploaders."""
    box = page.locator(f".st-key-import_{part}")
    expect(box).to_be_visible()
    # While the page is being redrawn, the box may still hold the last form's uploader.
    wait_until_idle(page)
    with page.expect_response(lambda response: "upload_file" in response.url):
        box.locator("input[type=file]").set_input_files(paths)
    expect(box.get_by_role("button", name=f"Remove {paths[-1].name}")).to_be_visible()


def click_at(page, x_mm, y_mm, **options):
    """Click a point of the slice on the Mark page."""
    canvas = page.locator(".marker canvas")
    box = canvas.bounding_box()
    per_mm = min(box["width"], box["height"]) / (SIDE * PIXEL_MM)
    middle_mm = (SIDE - 1) / 2 * PIXEL_MM
    place = {"x": box["width"] / 2 + (x_mm - middle_mm) * per_mm, "y": box["height"] / 2 + (y_mm - middle_mm) * per_mm}
    canvas.click(position=place, **options)
