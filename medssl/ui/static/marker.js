// The marking screen: it fetches a scan's slices, nearest first, and sends the reader's marks.

const CLICK_PX = 4;

class Marker extends ImageScreen {
  constructor(root) {
    super(root, "Waiting");
    const { signal } = this.life;
    this.planes = new WholeScan(this.find(".planes"), this.look, signal);
    const slider = this.find("input");
    attachKeys(root, slider, { takes: (key) => this.planes.at && key in this.looking, act: (key) => this.act(key) }, signal);
    slider.addEventListener("input", () => this.planes.at && this.show(+slider.value), { signal });
    slider.addEventListener("pointerup", () => slider.blur(), { signal });
    attachPointer(this.planes, { scroll: (steps) => this.scroll(steps), onChange: () => this.refresh() }, signal);
    this.listenForClicks(this.find("canvas"), signal);
  }

  listenForClicks(canvas, signal) {
    let down = null;
    const isPlain = (event) => event.button === 0 && !event.shiftKey;
    canvas.addEventListener("pointerdown", (event) => (down = isPlain(event) && [event.clientX, event.clientY]), { signal });
    const onClick = (event) => {
      const dragged = !down || Math.hypot(event.clientX - down[0], event.clientY - down[1]) > CLICK_PX;
      // The second click of a double click would take the mark away again.
      if (!dragged && event.detail <= 1) this.clickAt(event.offsetX, event.offsetY, event.altKey);
    };
    canvas.addEventListener("click", onClick, { signal });
  }

  clickAt(left, top, isAnother) {
    if (this.outbox.pending?.kind === "answer") return;
    this.toggleMark(left, top, isAnother);
    const unsaved = { fingerprint: this.scan.fingerprint, marks: this.planes.marks };
    sessionStorage.setItem(this.unsavedKey(this.scan.id), JSON.stringify(unsaved));
    this.refresh();
  }

  // A click inside a ring means that ring's nodule, unless the reader says that it `isAnother`.
  toggleMark(left, top, isAnother) {
    const { marks, taken } = this.planes;
    const place = this.planes.placeAt(left, top);
    if (!place) return;
    const hit = this.planes.ringAround(place, isAnother);
    const hint = "To mark another nodule inside its ring, Alt click at least 3 mm from its middle, or press Shift Space there.";
    if (taken.includes(hit)) this.say(`${hit.name} is here already.${this.scan.is_saved ? " Saved scans can remove a case." : ""} ${hint}`);
    else if (hit) {
      this.say(`Removed mark ${marks.indexOf(hit) + 1}. ${hint}`);
      marks.splice(marks.indexOf(hit), 1);
    } else if (marks.length + taken.length >= this.limits.marks) this.say(`A scan may have ${this.limits.marks} marks.`, true);
    else {
      this.say("");
      marks.push(place);
    }
  }

  // Unsaved marks outlive a reload of their tab.
  unsavedKey(scanId) {
    return `medssl marks of ${this.reader} on scan ${scanId}`;
  }

  unsavedMarks(scan) {
    const unsaved = scan && JSON.parse(sessionStorage.getItem(this.unsavedKey(scan.id)));
    // Another project may be served at this address by now, with a scan of the same number.
    return unsaved && unsaved.fingerprint === scan.fingerprint ? unsaved.marks : [];
  }

  act(key) {
    if (key === "save") this.send("answer", { points: this.planes.marks.map(({ mm }) => mm), is_saved: this.scan.is_saved });
    if (key === "skip") this.outbox.pending?.kind === "slice" ? (this.leaving = true) : this.send("skip");
    if (this.planes.at) this.looking[key]?.();
    this.refresh();
  }

  scroll(steps) {
    this.show(this.planes.at[2] + steps);
  }

  show(slice) {
    this.planes.moveTo(2, slice);
    this.refresh();
  }

  send(kind, details) {
    if (!this.outbox.pending) this.outbox.send({ kind, operation: crypto.randomUUID(), scan: this.scan.id, ...details });
  }

  receive({ reader, scan, waiting, confirmed, problem, limits, refused }, slices) {
    this.reader = reader;
    this.outbox.openFor(`${reader} marking`);
    const settled = this.outbox.settle(confirmed, problem);
    if (settled?.kind === "answer" && !problem) {
      sessionStorage.removeItem(this.unsavedKey(settled.scan));
      this.say(`Saved scan ${settled.scan}. Marks to be cut into cases: ${settled.points.length}.`);
    } else if (problem) this.say(`${problem}${settled?.kind === "slice" ? " Reload, or skip this scan." : ""}`, true);
    else if (settled && this.find(".status.problem")) this.say("");
    if (this.outbox.pending) return;

    if (scan?.id !== this.scan?.id) {
      this.leaving = false;
      this.planes.start(scan?.n_slices ?? 0, this.unsavedMarks(scan));
    }
    Object.assign(this, { scan, waiting, limits });
    this.outbox.hold(scan && { id: `${scan.id}${scan.is_saved ? " saved" : ""}` });
    if (settled?.kind === "slice" && settled.scan === scan?.id) {
      for (const slice of slices) this.planes.add(slice);
      Object.assign(this.planes.slices, refused);
    }
    this.planes.showTaken(scan?.taken ?? []);
    this.root.classList.toggle("empty", !scan);
    this.root.hidden = !scan && !this.find(".status").textContent;
    if (!scan) return;
    if (this.leaving) this.send("skip");
    else if (!problem) this.fetchNearest();
    this.refresh();
  }

  fetchNearest() {
    const { slices, at } = this.planes;
    const away = (number) => Math.abs(number - (at?.[2] ?? slices.length >> 1));
    const [nearest] = [...slices.keys()].filter((number) => !slices[number]).sort((a, b) => away(a) - away(b));
    if (nearest !== undefined) this.send("slice", { first: nearest - (nearest % this.limits.slices) });
    else if (!this.planes.image) this.say(slices[0], true);
  }

  refresh() {
    if (!this.scan) return;
    const { slices, marks, taken, at, image } = this.planes;
    const isSaved = this.scan.is_saved;
    const nArrived = slices.filter(Boolean).length;
    this.planes.draw();
    this.find(".planes").classList.toggle("blank", !image);
    this.find(".scan-name").textContent = `Scan ${this.scan.id}${isSaved ? ", reopened" : ""}: ${this.scan.description}`;
    this.find(".skip").textContent = isSaved ? "Close this scan" : "Skip this scan";
    Object.assign(this.find("input"), { max: slices.length - 1, value: at?.[2] ?? 0 });
    const loading = nArrived < slices.length ? `Loading: ${nArrived} of ${slices.length} slices · ` : "";
    this.find(".tally").textContent = `${loading}Scans waiting: ${this.waiting}`;
    // "No nodules" may be said only of a scan that has been there to see.
    const nodules = `${isSaved || taken.length ? "more " : ""}${marks.length === 1 ? "nodule" : "nodules"}`;
    Object.assign(this.find(".confirm"), {
      disabled: Boolean(loading || !image || this.outbox.pending || (isSaved && !marks.length)),
      textContent: marks.length ? `Save ${marks.length} ${nodules}` : `Save: no ${nodules}`,
    });
    for (const button of this.find(".tools").children) {
      const { key } = button.dataset;
      press(button, key === "p" ? this.look.slabMm : (this.look.window ?? WINDOWS.l) === WINDOWS[key]);
    }
    const rings = [...taken, ...marks.map(({ index }, count) => ({ name: `Mark ${count + 1}`, index }))];
    const listed = JSON.stringify(rings);
    if (listed === this.listed) return;
    this.listed = listed;
    const buttons = rings.map(({ name, index }) =>
      Object.assign(make("button", `${name}, on slice ${index[2] + 1}`), {
        onclick: () => this.planes.at && this.show(index[2]),
      }),
    );
    this.find(".marks").replaceChildren(...buttons);
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const { header, body } = unpack(data);
  let end = 0;
  const slices = header.images.map((image) => {
    const { buffer } = body.slice(end, (end += image.bytes));
    return { ...image, voxels: image.hounsfield ? new Int16Array(buffer) : new Uint8Array(buffer) };
  });
  return Marker.mount(parentElement, header, (marker) => {
    marker.outbox.transmit = (message) => setTriggerValue("message", message);
    marker.receive(header, slices);
    marker.crosshair.follow();
  });
}
