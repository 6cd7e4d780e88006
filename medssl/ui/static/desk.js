// The viewer's line to its desk on the server. ui/viewer/case_routes.py is the other half.
// A reply comes with a rerun of the page, or in answer to a message. Each is passed on once its case's voxels are here.

// Long enough for a case to be painted before the work on the next begins.
const LOOK_AHEAD_MS = 40;
// A crop that was fetched ahead is here at once. Only a longer wait is worth a word.
const SLOW_CROP_MS = 300;
const CROP_RETRY_MS = 1000;

const cropPath = (reply, number) => `/desks/${reply.desk}/crops/${number}`;

class DeskLine {
  // `onReply(reply, crop)` gets the newest reply. Until its crop is here, `onWait(problem)` may be called.
  constructor({ onReply, onWait }, signal) {
    Object.assign(this, { onReply, onWait, signal, crops: new CropCache(signal), posting: null, loading: null });
  }

  // Whether the server has dealt with this message, and only the voxels of what follows it are still on their way.
  isLoadingAfter(message) {
    return this.loading?.confirmed === message.operation;
  }

  // Streamlit may hand over its last reply again, long after the answers that have followed it.
  // `rerun(value)` makes the page catch up, given a value that is new.
  takeFromPage(reply, rerun) {
    Object.assign(this, { onPage: reply, rerun });
    if (reply.desk !== shared.reply?.desk || reply.number > shared.reply.number) shared.reply = reply;
    if (this.taken === shared.reply) this.updatePage();
    else this.take(shared.reply);
  }

  // While there is a case, the rest of the page is the same for any. Without one, it says why.
  updatePage() {
    const { taken, onPage } = this;
    if (taken.number === onPage.number || (taken.showing && onPage.showing) || this.rerunFor === taken) return;
    this.rerunFor = taken;
    this.rerun(`${taken.desk} ${taken.number}`);
  }

  // The outbox sends a message again until a reply confirms it, so a failure here needs no more than to be dropped.
  async post(message) {
    const { desk, number } = shared.reply;
    const posting = `${desk} ${message.operation}`;
    if (this.posting === posting) return;
    this.posting = posting;
    const options = { method: "POST", body: JSON.stringify(message), signal: AbortSignal.timeout(RELOAD_MS) };
    const reply = await fetchOrThrow(`/desks/${desk}/messages/${number}`, options)
      .then((response) => response.json())
      .catch(() => null);
    if (this.posting === posting) this.posting = null;
    if (this.signal.aborted || reply?.desk !== shared.reply.desk || reply.number < shared.reply.number) return;
    this.take((shared.reply = reply));
  }

  async take(reply) {
    this.taken = reply;
    const crop = reply.showing && (await this.cropFor(reply));
    if (!this.isNewest(reply)) return;
    this.onReply(reply, crop);
    this.updatePage();
    if (reply.showing) setTimeout(() => this.fetchAhead(reply).catch(() => {}), LOOK_AHEAD_MS);
  }

  isNewest(reply) {
    return reply === this.taken && !this.signal.aborted;
  }

  // Keeps trying for as long as this reply is the newest.
  async cropFor(reply) {
    while (this.isNewest(reply)) {
      const notice = setTimeout(() => this.isNewest(reply) && this.onWait(null), SLOW_CROP_MS);
      this.loading = reply;
      const outcome = await this.crops.getNow(cropPath(reply, reply.showing.case)).catch((error) => error);
      clearTimeout(notice);
      if (this.loading === reply) this.loading = null;
      if (outcome.voxels) return outcome;
      if (this.isNewest(reply)) this.onWait(whyNotFetched(outcome));
      await new Promise((done) => setTimeout(done, CROP_RETRY_MS));
    }
  }

  // One at a time, so that the likeliest comes first. This stops as soon as the reader has another case.
  async fetchAhead(reply) {
    const open = `${reply.desk} ${reply.showing.id}`;
    const isOpen = () => open === `${this.taken.desk} ${this.taken.showing?.id}` && !this.signal.aborted;
    if (this.guessedFor === open || !isOpen()) return;
    this.guessedFor = open;
    const guesses = await (await fetchOrThrow(`/desks/${reply.desk}/guesses`, { signal: this.signal })).json();
    const paths = guesses.map((number) => cropPath(reply, number));
    if (isOpen()) this.crops.keepOnly([cropPath(reply, reply.showing.case), ...paths]);
    for (const path of paths) if (isOpen()) await this.crops.get(path);
  }
}
