// The viewer's controls, and its two homes: the Streamlit page, and a downloaded file.

const PLAY_MILLISECONDS = 20_000;
const URL_DELAY = 400;
const DRAG_MILLISECONDS = 400;

class Viewer {
  scene = new Scene();
  #playing = null;
  #saving = null;
  #isUnsaved = false;
  #curvesKey = "";

  /** `request` sends the server an object. In a file there is no server, and it is null. */
  constructor(root, request) {
    Object.assign(this, { root, request });
    const parts = this.parts = Object.fromEntries([...root.querySelectorAll("[data-part]")].map((each) => [each.dataset.part, each]));
    const { scene } = this, step = (index) => this.change({ chosenStep: clamp(index, 0, scene.history.steps.length - 1) });
    const actions = {
      play: () => (this.#playing ? this.pause() : this.play()),
      back: () => step(scene.index - 1),
      next: () => step(scene.index + 1),
      step: (index) => step(index),
      nextMiss: () => this.#showMiss(),
      message: (seq) => this.change({ chosenMessage: seq }),
      earlier: () => this.change({ chosenMessage: scene.seq - 1 }),
      later: () => this.change({ chosenMessage: scene.seq + 1 }),
      row: (index) => this.change({ chosenRow: index }),
      warnings: () => this.change({ showsWarnings: !scene.showsWarnings }),
      zoomIn: () => this.#zoomIn(),
      zoomOut: () => this.change({ zoom: null }),
      edit: (number) => this.send(["edit", number]),
      ...Object.fromEntries(["add", "ask", "chat", "stop", "resume"].map((name) => [name, () => this.send([name])])),
    };
    root.addEventListener("click", ({ target }) => {
      const { part, action = part, number } = target.closest("button")?.dataset ?? {};
      if (["back", "next", "step", "nextMiss", "ask", "chat"].includes(action)) this.pause();
      if (scene.history) actions[action]?.(+number);
    });
    parts.step.addEventListener("input", () => {
      const index = parts.step.valueAsNumber;
      this.pause();
      step(index);
    });
    parts.curves.addEventListener("click", (event) => this.send(["budget", budgetAt(scene, parts, event.clientX)]));
    listenToRows(scene, parts, (changes) => this.change(changes));
    this.sizes = new ResizeObserver(() => requestAnimationFrame(() => this.draw()));
    this.sizes.observe(root);
  }

  receive(pieces) {
    const wasEditing = this.scene.plan?.editing ?? null;
    if (!this.scene.receive(pieces)) return;
    this.draw();
    if (wasEditing === null && this.scene.plan.editing !== null) {
      document.querySelector(".st-key-explore_editor")?.scrollIntoView({ block: "nearest" });
    }
    this.#saveSoon();
  }

  /** Set some of the scene's choices, draw them, and have them put in the URL. */
  change(choices) {
    Object.assign(this.scene, choices);
    this.draw();
    this.#isUnsaved ||= Object.keys(choices).some((name) => name !== "showsWarnings");
    this.#saveSoon();
  }

  send(action) {
    clearTimeout(this.#saving);
    this.#isUnsaved = false;
    this.scene.chosenStep = this.scene.index;
    this.request?.({ ...this.scene.place, action });
  }

  /** A request starts the page's run anew, so it waits until the user rests and the rows are there. */
  #saveSoon() {
    clearTimeout(this.#saving);
    const isBusy = this.#playing || (this.scene.isWaiting && !this.scene.plan.is_stopped);
    if (this.#isUnsaved && !isBusy) this.#saving = setTimeout(() => this.send(null), URL_DELAY);
  }

  play() {
    const { scene } = this, last = scene.history.steps.length - 1;
    this.#playing = setInterval(() => {
      const end = scene.history.steps.length - 1;
      this.change({ chosenStep: Math.min(scene.index + 1, end) });
      if (scene.index === end) this.pause();
    }, clamp(PLAY_MILLISECONDS / last, 100, 900));
    // The step that the page opens on is the viewer's choice, and nobody asked to start there.
    this.change({ chosenStep: scene.chosenStep === null || scene.index === last ? 0 : scene.index, zoom: null });
  }

  pause() {
    if (!this.#playing) return;
    clearInterval(this.#playing);
    this.#playing = null;
    this.change({});
  }

  close() {
    clearInterval(this.#playing);
    clearTimeout(this.#saving);
    this.sizes.disconnect();
  }

  #showMiss() {
    const { scene } = this, index = scene.nextMiss();
    this.change({ chosenStep: index, chosenMessage: null, zoom: null });
  }

  /** Show a third as much, around the message that is being read. */
  #zoomIn() {
    const { scene } = this, [from, to] = scene.range, size = scene.starts[scene.step.seq];
    const width = Math.max((to - from) / 3, 4), left = clamp(scene.middleOf(scene.seq) - width / 2, 0, Math.max(size - width, 0));
    this.change({ zoom: [left, left + width] });
  }

  draw() {
    const { scene, parts } = this;
    if (!scene.plan || !this.root.isConnected) return;
    this.root.dataset.state = scene.isWaiting ? "waiting" : "ready";
    Object.assign(this.root.dataset, { step: scene.step.label, budget: scene.plan.budget });
    this.#drawControls();
    drawRows(scene, parts);
    drawMessage(scene, parts);
    drawContents(scene, parts);
    const rows = scene.rows.map((row) => [row.id, row.colour, row.title, row.isWaiting, scene.points.get(row.curve)?.size]);
    const key = JSON.stringify([rows, scene.plan.budget, parts.curves.clientWidth, parts.curves.clientHeight]);
    if (key === this.#curvesKey) return;
    this.#curvesKey = key;
    this.#drawTicks();
    // The rows are painted first.
    setTimeout(() => this.root.isConnected && drawCurves(scene, parts));
  }

  #drawControls() {
    const { scene, parts } = this, { steps } = scene.history, index = scene.index;
    const style = { "--done": `${(100 * index) / Math.max(steps.length - 1, 1)}%` };
    withProperties(parts.step, { max: steps.length - 1, value: index, ariaValueText: scene.step.words, style });
    fill(parts.position, h("b", capitalised(scene.step.words)), h("small", `model call ${figure(index + 1)} of ${figure(steps.length)}`));
    fill(parts.play, this.#playing ? "❚❚ Pause" : "▶ Play");
    parts.play.disabled = steps.length === 1;
    parts.back.disabled = index === 0;
    parts.next.disabled = index === steps.length - 1;
    parts.nextMiss.disabled = !scene.drawnRows.some((row) => row.data.misses);
    parts.add.disabled = !scene.plan.may_add;
    parts.zoomOut.hidden = !scene.zoom;

    const curves = scene.rows.filter((row) => row.has_curve), { budgets, is_stopped } = scene.plan;
    const done = sum(curves.map((row) => budgets.filter((budget) => scene.points.get(row.curve)?.has(budget)).length));
    const share = Math.floor((100 * done) / (curves.length * budgets.length));
    const words = is_stopped ? "Stopped" : scene.isWaiting ? "Running the policies…" : `Curves ${share}%`;
    const button = is_stopped ? actionButton(".ml-link", "resume", 0, "Go on") : actionButton(".ml-link", "stop", 0, "Stop");
    fill(parts.work, ...(scene.isWaiting || share < 100 ? [words, " ", button] : []));
  }

  #drawTicks() {
    const { scene } = this, last = Math.max(scene.history.steps.length - 1, 1);
    const missed = [...scene.history.steps.keys()].filter((index) => scene.hasMiss(index));
    fill(this.parts.ticks, ...missed.map((index) => withProperties(h("i"), { style: { left: `${(100 * index) / last}%` } })));
  }
}

/** Streamlit's slider reports only when it is let go, so the viewer follows it while it is held. */
function followBudgetSlider(viewer, options) {
  document.addEventListener("pointerdown", ({ target }) => {
    const input = target.closest(".st-key-budget_slider")?.querySelector("input");
    if (!input || !viewer.scene.plan) return;
    const first = input.value, held = new AbortController();
    let asked = first;
    const timer = setInterval(() => {
      if (input.value !== asked) viewer.request({ action: ["drag", +(asked = input.value)] });
    }, DRAG_MILLISECONDS);
    const letGo = () => {
      held.abort();
      clearInterval(timer);
      // Back where it began, the slider reports nothing.
      if (asked !== first && input.value === first) viewer.request({});
    };
    for (const kind of ["pointerup", "pointercancel"]) document.addEventListener(kind, letGo, { capture: true, signal: held.signal });
  }, { ...options, capture: true });
}

function mountInFile(pieces) {
  new Viewer(document.querySelector(".ex"), null).receive(pieces);
}

function loadPlotly(address) {
  return window.memoryLabPlotly ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: address, onload, onerror }));
  });
}

/** Return the function that Streamlit calls to start the component, and that returns how to end it. */
const mountInStreamlit = (plotlyAddress) => ({ parentElement, setTriggerValue }) => {
  const root = parentElement.querySelector(".ex");
  if (root.viewer) {
    root.viewer.request = (request) => setTriggerValue("request", request);
    return root.viewer.unmount;
  }
  const viewer = root.viewer = new Viewer(root, (request) => setTriggerValue("request", request));
  const listening = new AbortController(), options = { signal: listening.signal };
  let isQueued = false;
  // Pieces that come together are drawn once.
  const collect = () => {
    if (isQueued) return;
    isQueued = true;
    setTimeout(() => {
      isQueued = false;
      viewer.receive([...document.querySelectorAll("[data-ex-piece]")].map((element) => element.piece));
    });
  };
  loadPlotly(plotlyAddress).then(() => {
    document.addEventListener("ex-piece", collect, options);
    collect();
  }, () => {
    window.memoryLabPlotly = null;
    root.replaceWith(h(".ml-problem", "The charts could not be loaded. Reload the page."));
  });
  followBudgetSlider(viewer, options);
  addEventListener("popstate", () => {
    if (!viewer.scene.history) return;
    viewer.scene.goTo(Object.fromEntries(new URLSearchParams(location.search)));
    viewer.draw();
  }, options);
  return viewer.unmount = () => {
    listening.abort();
    viewer.close();
  };
};
