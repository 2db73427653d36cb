// What is shown: the server's pieces, and the step, message and row that the user has chosen.

const EVICTED = { step: 0, state: "evicted", tokens: 0, reason: "", lost: [] };
const LONG_STEPS = 150;

class Scene {
  plan = null;
  history = null;
  /** The plan's rows. Each has `data` once its policy has run, or still has that of the last budget. */
  rows = [];
  /** Misses by budget, for each curve. */
  points = new Map();
  /** Where each message begins, in tokens, and then where the last one ends. */
  starts = [];

  // Null leaves the choice to the viewer.
  chosenStep = null;
  chosenMessage = null;
  chosenRow = null;
  /** The stretch of history that the rows show, in tokens. */
  zoom = null;
  showsWarnings = false;

  #parsed = new Map();
  #openingStep = 0;

  /** Take in the pieces that have come. Return false if there is nothing to draw yet. */
  receive(pieces) {
    const texts = new Map(pieces.map(({ id, json }) => [id, json]));
    if (!texts.has("plan")) return false;
    const plan = JSON.parse(texts.get("plan")), parsed = new Map();
    const read = (id) => {
      const value = this.#parsed.get(id) ?? (texts.has(id) ? JSON.parse(texts.get(id)) : undefined);
      return parsed.set(id, value).get(id);
    };
    const history = read(plan.history);
    if (!history) return false;
    if (history !== this.history) this.#open(history, plan.place);
    const before = this.rows;
    this.plan = plan;
    this.rows = plan.rows.map((row) => {
      const data = read(row.id), old = !plan.is_stopped && before.find((each) => each.curve === row.curve)?.data;
      if (data?.error) return { ...row, error: data.error };
      if (data && row.has_curve) this.#addPoint(row.curve, plan.budget, data.misses);
      return { ...row, data: data ?? (old || null), isWaiting: !data };
    });
    for (const [id, json] of texts) {
      if (id.startsWith("points")) for (const point of JSON.parse(json)) this.#addPoint(...point);
    }
    this.#parsed = parsed;
    // A long conversation's rows come slowly, and the step must not jump once one is being read.
    const isSettled = !this.isWaiting || (history.steps.length > LONG_STEPS && this.drawnRows.length > 0);
    if (this.#openingStep === null && isSettled) this.#openingStep = this.#mostTellingStep();
    return true;
  }

  #open(history, place) {
    Object.assign(this, { history, rows: [], points: new Map(), zoom: null, starts: [0] });
    for (const message of history.messages) this.starts.push(this.starts.at(-1) + message.tokens);
    this.#openingStep = null;
    this.goTo(place);
  }

  #addPoint(curve, budget, misses) {
    this.points.set(curve, (this.points.get(curve) ?? new Map()).set(budget, misses));
  }

  /** Take the step, message, row and zoom from a URL's parameters. */
  goTo({ step, message, row, zoom }) {
    const number = (text, below) => (/^\d+$/.test(text ?? "") && +text < below ? +text : null);
    const index = this.history.steps.findIndex(({ label }) => label === step || label === `${step}.1`);
    this.chosenStep = index < 0 ? null : index;
    this.chosenMessage = number(message, this.history.messages.length);
    this.chosenRow = number(row, Infinity);
    const [from, to] = (zoom ?? "").split("-").map((end) => number(end, Infinity));
    this.zoom = from !== null && to > from ? [from, to] : null;
  }

  get place() {
    return { step: this.step.label, message: this.chosenMessage, row: this.chosenRow, zoom: this.zoom?.map(Math.round).join("-") ?? null };
  }

  get index() { return this.chosenStep ?? this.#openingStep ?? this.history.steps.length - 1; }
  get step() { return this.history.steps[this.index]; }
  get isWaiting() { return this.rows.some((row) => row.isWaiting); }
  get drawnRows() { return this.rows.filter((row) => row.data); }

  /** The message to read: the chosen one, or else the one that matters most to this step. */
  get seq() {
    if (this.chosenMessage !== null) return this.chosenMessage;
    const { needs, seq } = this.step;
    const candidates = [this.disputedNeed(this.index), needs.findIndex((_, need) => this.rowsMissing(need).length), 0];
    return needs.length ? this.markOf(candidates.find((need) => need >= 0)) : Math.max(seq - 1, 0);
  }

  /** Return the message that a need points at: its source, unless every row has it from another. */
  markOf(need) {
    const { source } = this.step.needs[need], places = this.drawnRows.map((row) => this.at(row).places[need]);
    return places.length && places.every((place) => place !== null && place >= 0 && place !== source) ? places[0] : source;
  }

  /** The messages that this step's needs point at. */
  get marked() { return [...new Set(this.step.needs.map((_, need) => this.markOf(need)))]; }

  /** The row to look into: the chosen one, or else one that has shortened the message. */
  get row() {
    const rows = this.drawnRows, seq = this.seq;
    const chosen = this.rows[this.chosenRow];
    return chosen?.data ? chosen : rows.find((row) => this.fate(row, seq).state === "shortened") ?? rows[0];
  }

  at(row, index = this.index) { return row.data.steps[index]; }

  fate(row, seq) {
    const index = this.index;
    return row.data.fates[seq].findLast((fate) => fate.step <= index) ?? EVICTED;
  }

  rowsMissing(need, index = this.index) {
    return this.drawnRows.filter((row) => this.at(row, index).places[need] === null);
  }

  hasMiss(index) { return this.drawnRows.some((row) => this.at(row, index).places.includes(null)); }

  /** Return the first of a step's needs that some rows have and others lack, or -1. */
  disputedNeed(index) {
    const count = this.drawnRows.length;
    return this.history.steps[index].needs.findIndex((_, need) => this.rowsMissing(need, index).length % count);
  }

  /** Return the next step where the rows disagree, going round; or any miss if they never do. */
  nextMiss() {
    const count = this.history.steps.length, index = this.index;
    const ahead = Array.from({ length: count }, (_, n) => (index + 1 + n) % count);
    return ahead.find((step) => this.disputedNeed(step) >= 0) ?? ahead.find((step) => this.hasMiss(step));
  }

  /** Return a step where the rows split most evenly into those that miss and those that don't, near the middle. */
  #mostTellingStep() {
    const rows = this.drawnRows, splits = this.history.steps.map((_, index) => {
      const missing = rows.filter((row) => this.at(row, index).places.includes(null)).length;
      return missing && 1 + Math.min(missing, rows.length - missing);
    });
    const best = splits.reduce((most, split) => Math.max(most, split));
    const distance = (index) => Math.abs(index - splits.length * 0.55);
    const steps = [...splits.keys()].filter((index) => splits[index] === best);
    return best ? steps.sort((a, b) => distance(a) - distance(b))[0] : steps.at(-1);
  }

  /** The tokens from the left of a row to its right. Early on, there is room for the window to fill. */
  get range() {
    const size = this.starts[this.step.seq], whole = this.starts[this.history.steps.at(-1).seq];
    return this.zoom ?? [0, Math.max(size, Math.min(this.plan.budget, whole), 1)];
  }

  /** Return the message at this many tokens into the step's history, or null. */
  seqAt(tokens) {
    const seq = this.starts.findLastIndex((start) => start <= tokens);
    return seq >= 0 && seq < this.step.seq ? seq : null;
  }

  middleOf(seq) { return (this.starts[seq] + this.starts[seq + 1]) / 2; }

  /** Name a message: "#9 · Tool result · read_file". */
  nameOf(seq) {
    const { kind, tool } = this.history.messages[seq];
    const what = seq === this.history.task ? "The task" : KINDS[kind].label;
    return [`#${seq}`, what, excerpt(tool, 40)].filter(Boolean).join(" · ");
  }

  /** Say what a row has done with a message, in a few words. */
  fateInWords(row, seq) {
    const { state, tokens } = this.fate(row, seq);
    if (!this.at(row).is_sent) return "not sent, since the prompt cannot fit";
    return state === "shortened" ? `shortened to ${counted(tokens, "token")}` : state;
  }
}
