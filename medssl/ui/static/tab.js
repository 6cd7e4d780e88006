// Keeps a tab alive when it outlives its Streamlit session. ui/tab.py is the other half, and answers in the banner.

const CHECK_MS = 1000;
const REPEAT_MS = 10000;
// Holds what to say once the page has been loaded afresh.
const NOTICE_KEY = "medssl notice";

const findApp = () => document.querySelector(STREAMLIT.app);
const findFocused = () => document.activeElement?.shadowRoot?.activeElement ?? document.activeElement;

class Tab {
  constructor() {
    // `person` is whom this page was loaded for, and `awaited` the report that the server has yet to answer.
    Object.assign(this, { person: null, awaited: null, wasConnected: true, reportedAt: -Infinity });
    this.notice = Object.assign(document.createElement("div"), { className: "connection", role: "status" });
    this.notice.addEventListener("click", () => (this.notice.textContent = ""));
    this.notice.textContent = sessionStorage.getItem(NOTICE_KEY);
    sessionStorage.removeItem(NOTICE_KEY);
    document.body.append(this.notice);
    // Timers are slowed in a hidden tab, and observers are not.
    const attributeFilter = [STREAMLIT.connection.attribute, STREAMLIT.script.attribute];
    new MutationObserver(() => this.check()).observe(findApp(), { attributeFilter });
    new MutationObserver(() => this.dismissConnectionError()).observe(document.body, { childList: true });
    for (const type of ["keyup", "pointerup"]) addEventListener(type, () => (this.focused = findFocused()), true);
    addEventListener("input", ({ target }) => (this.typedIn = target.matches("input, textarea") ? target : null), true);
    addEventListener("focusout", ({ target }) => this.isConnected && !target.disabled && (this.typedIn = null), true);
    setInterval(() => this.check(), CHECK_MS);
    setInterval(() => this.reloadIfShutOut(), CHECK_MS);
    addEventListener("click", (event) => this.onClick(event), { capture: true });
    addEventListener("keydown", (event) => this.onKey(event), { capture: true });
    addEventListener("pagehide", () => this.keepHeld());
    document.addEventListener("visibilitychange", () => this.keepHeld());
  }

  get isConnected() {
    return findApp()?.getAttribute(STREAMLIT.connection.attribute) === STREAMLIT.connection.connected;
  }

  get isIdle() {
    return findApp()?.getAttribute(STREAMLIT.script.attribute) === STREAMLIT.script.idle;
  }

  get isReconnecting() {
    return document.body.classList.contains("reconnecting");
  }

  // What is open on this page. A viewer that went with the connection, or with all of Streamlit, was not put away.
  get held() {
    if (!shared.outbox && findApp() && !this.isReconnecting) shared.held = null;
    return shared.held?.page === location.pathname ? shared.held : null;
  }

  // An answer that was never confirmed, and that no viewer is sending.
  get strandedAnswer() {
    const key = answerKey(this.person.name);
    return shared.outbox?.key === key ? null : JSON.parse(sessionStorage.getItem(key));
  }

  check() {
    const banner = document.querySelector(".who[data-tab]");
    if (!banner) return;
    const { name, role, pages, session, heard, confirmed } = JSON.parse(banner.dataset.tab);
    if (!this.person) {
      this.person = { name, role };
      this.session = session;
      const { id } = heldBeforeReload(name);
      if (id) this.report(id);
    }
    if (name !== this.person.name || role !== this.person.role)
      return loadAfresh(pages.includes(location.pathname.slice(1)) ? location.pathname : "/");
    if (session !== this.session) this.onNewSession(session);
    if (this.strandedAnswer?.operation === confirmed) sessionStorage.removeItem(answerKey(name));

    if (this.isConnected !== this.wasConnected) return this.onConnectionChange();
    if (!this.isConnected) return;
    if (!this.isIdle) {
      if (!this.isReconnecting) this.hasUnheardClick = false;
      return;
    }
    if (this.awaited?.id === heard) this.onHeard();
    const isDue = performance.now() - this.reportedAt > REPEAT_MS;
    const isNews = this.strandedAnswer && this.strandedAnswer.operation !== this.reportedOperation;
    if (isNews || (isDue && (this.awaited || this.strandedAnswer))) this.report();
  }

  // The report is made on losing the connection too. Streamlit keeps it with the widgets' values, so that it is
  // part of any rerun that Streamlit itself asks for on reconnecting.
  onConnectionChange() {
    this.wasConnected = this.isConnected;
    this.report();
    document.body.classList.add("reconnecting");
    this.notice.textContent = "Reconnecting to the server…";
  }

  // Uploaded files went with the old session, though the page still lists them.
  onNewSession(session) {
    this.session = session;
    if (!document.querySelector(STREAMLIT.uploadedFile)) return;
    sessionStorage.setItem(NOTICE_KEY, "The connection was lost, and the uploaded files with it. Choose them again.");
    loadAfresh();
  }

  onHeard() {
    this.awaited = null;
    if (!this.isReconnecting) return;
    document.body.classList.remove("reconnecting");
    // Streamlit sends a field's text when the focus leaves it, unless the lost connection took the focus away.
    this.typedIn?.focus();
    const warning = "The connection was lost, and your last click may not have arrived. Check before you go on.";
    this.notice.textContent = this.hasUnheardClick ? warning : "";
    this.hasUnheardClick = false;
  }

  report(held = this.held?.id ?? this.awaited?.held) {
    const answer = this.strandedAnswer;
    this.awaited = { id: crypto.randomUUID(), ...this.person, page: location.pathname.slice(1), held, answer };
    this.reportedAt = performance.now();
    this.reportedOperation = answer?.operation;
    this.transmit(this.awaited);
  }

  // Streamlit leaves its last page up when the sign-in has ended, and a blank one when it has crashed.
  async reloadIfShutOut() {
    if (this.isConnected || this.isAsking) return;
    this.isAsking = true;
    const status = await serverStatus();
    this.isAsking = false;
    if (status === 401 || (status === 200 && !findApp())) loadAfresh();
  }

  // Streamlit's dialog takes the focus, so the rest of a note that was being typed would be taken for keys.
  dismissConnectionError() {
    const dialog = document.querySelector(STREAMLIT.errorDialog.selector);
    if (this.isConnected || !dialog?.textContent.includes(STREAMLIT.errorDialog.title)) return;
    dialog.querySelector(STREAMLIT.errorDialog.close).click();
    requestAnimationFrame(() => this.focused?.focus());
  }

  // A new session ignores a button that it has not drawn yet. And the second half of a double click would fall on
  // whatever the first half has put in the button's place.
  onClick(event) {
    if (!event.target.closest?.(STREAMLIT.buttons)) return;
    if (this.isReconnecting || event.detail > 1) return event.stopPropagation();
    this.notice.textContent = "";
    this.hasUnheardClick = true;
  }

  onKey(event) {
    if (this.isReconnecting && event.key === "Enter" && event.target.closest?.(STREAMLIT.form)) event.stopPropagation();
  }

  keepHeld() {
    if (!this.person) return;
    const key = heldKey(this.person.name);
    const { held } = this;
    if (held) sessionStorage.setItem(key, JSON.stringify({ ...held, draft: held.draft?.() }));
    else if (!this.awaited) sessionStorage.removeItem(key);
  }
}

export default function ({ setStateValue }) {
  shared.tab ??= new Tab();
  shared.tab.transmit = (report) => setStateValue("report", report);
  shared.tab.check();
}
