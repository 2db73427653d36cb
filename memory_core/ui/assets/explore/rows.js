// The rows: each policy's window over the history, with what this step needs and misses.
// CSS lays out an empty track for each row, and one Plotly chart beneath them draws into those.

const CHART_MARGIN = 24;
const LEAST_PIXELS = 0.8;
const LEAST_CAPTION_PIXELS = 46;
const MOST_NEEDS = 6;
const DEARER = "A cost above 1 is dearer than keeping everything: frequent evictions spoil the provider’s cache. A lower “Evict down to” mends that.";

function drawRows(scene, parts) {
  const needy = scene.history.steps.filter((step) => step.needs.length).length;
  const { words } = scene.step;
  fill(parts.heading, `The history at ${words}, under a budget of ${counted(scene.plan.budget, "token")}`,
    h("span.ex-faint", "Each message is as wide as its tokens; click one. A miss: the reply needs what the prompt lacks."));
  fill(parts.missesHeading, "Misses", h("small", `of ${figure(needy)} with needs`));
  parts.missesHeading.title = `Over the whole conversation, ${counted(needy, "step")} need something. `
    + "A miss is one of them whose prompt lacks it.";
  while (parts.rows.children.length > scene.rows.length) parts.rows.lastChild.remove();
  scene.rows.forEach((row, index) => {
    const element = parts.rows.children[index]
      ?? parts.rows.appendChild(h(".ex-row", h(".ex-label"), h(".ex-track"), h(".ex-result")));
    const [label, track, result] = element.children;
    element.dataset.row = index;
    element.classList.toggle("ex-waiting", Boolean(row.isWaiting));
    element.classList.toggle("ex-editing", row.number !== null && row.number === scene.plan.editing);
    fill(label, ...labelOf(scene, row));
    fill(track, wordsOnTrack(scene, row));
    fill(result, ...(row.data ? resultOf(scene, row) : []));
  });
  drawChart(scene, parts);
  fill(parts.marks, ...captionsOf(scene, parts.marks.clientWidth));
  fill(parts.warnings, ...(scene.showsWarnings ? scene.drawnRows : []).flatMap((row) => warningsOf(scene, row).map(
    ({ detail }) => h(".ml-problem", h("b", `⚠ ${row.title}: `), detail))));
  fill(parts.legend, ...legendOf(scene));
  fill(parts.needs, ...needsOf(scene));
  fill(parts.notice, noticeOf(scene, needy));
}

function wordsOnTrack(scene, row) {
  if (row.error) return h("span.ex-bad", row.error);
  if (row.isWaiting) return h("span.ex-veil", scene.plan.is_stopped ? "Stopped" : "Working…");
  return !scene.at(row).is_sent && h("span.ex-unsent.ex-bad", "Nothing is sent: what must stay does not fit the budget.");
}

/** Say what would otherwise make the rows' figures mislead. */
function noticeOf(scene, needy) {
  const isRecord = scene.rows[0].number === null;
  const forgotten = isRecord ? " What this conversation’s own memory had lost, no reply could repeat, so that is never counted." : "";
  if (!needy) return h("b", `No miss can be counted: no reply repeats a name, number or line from an earlier message.${forgotten}`);
  const isDearer = scene.drawnRows.some((row) => row.data.cost > 1 && isAlwaysSent(row));
  return `${isDearer ? DEARER : ""}${forgotten}`.trim();
}

const isAlwaysSent = (row) => row.data.steps.every((step) => step.is_sent);

/** Name the messages that are wide enough, by their tool or their first words. */
function captionsOf(scene, width) {
  const [from, to] = scene.range, percent = (tokens) => `${(100 * tokens) / (to - from)}%`;
  return scene.history.messages.slice(0, scene.step.seq).flatMap(({ kind, tool, text }, seq) => {
    const left = Math.max(scene.starts[seq], from), tokens = Math.min(scene.starts[seq + 1], to) - left;
    if ((width * tokens) / (to - from) < LEAST_CAPTION_PIXELS) return [];
    const words = seq === scene.history.task ? "The task" : excerpt(kind === "tool" && tool ? tool : text, 80);
    return [withProperties(h("span.ex-caption", words), { style: { left: percent(left - from), width: percent(tokens) } })];
  });
}

function labelOf(scene, row) {
  const name = h("b", symbolOf(row), row.title);
  const button = row.number !== null && withProperties(
    actionButton(".ex-button.ex-small.ex-edit.ex-online", "edit", row.number), { ariaLabel: `Edit ${row.title}`, title: "Change or remove this policy" });
  const about = [row.data && (scene.at(row).is_sent ? counted(scene.at(row).tokens, "token") : "nothing sent"), row.about].filter(Boolean).join(" · ");
  return [withProperties(actionButton(".ex-name", "row", scene.rows.indexOf(row), name, h("small", about)), { title: `${about}\n${row.hint}`, ariaCurrent: scene.rows[scene.chosenRow] === row }), button];
}

function resultOf(scene, row) {
  const { misses, cost } = row.data, warnings = warningsOf(scene, row);
  const [first, ...others] = warnings;
  const warning = first && withProperties(
    actionButton(first.isNow ? ".ex-warning.ex-bad" : ".ex-warning", "warnings", 0, `⚠ ${first.words}`, others.length > 0 && ` +${others.length}`),
    { title: warnings.map((each) => each.detail).join("\n"), ariaExpanded: scene.showsWarnings });
  return [
    withProperties(h("b.ex-misses", scene.history.steps.some((step) => step.needs.length) ? figure(misses) : "–"), { title: `${counted(misses, "step")} with a miss` }),
    h("b.ex-cost", isAlwaysSent(row) ? cost.toFixed(2) : "–"),
    warning,
  ];
}

/** List what is wrong with a row's prompts: first at this step, then at others. */
function warningsOf(scene, row) {
  const { steps, defects } = row.data, now = scene.at(row), found = [];
  const taskless = steps.filter((step) => step.has_task === false).length;
  const faulty = steps.filter((step) => step.problems.length).length;
  if (faulty) {
    const title = now.problems[0]?.[0], details = now.problems.map(([, detail]) => detail);
    const share = `The prompt is invalid or cannot fit at ${figure(faulty)} of ${counted(steps.length, "step")}.`;
    found.push({ isNow: Boolean(title), words: title ?? counted(faulty, "invalid prompt"), detail: [...details, share].join(" ") });
  }
  if (taskless) {
    const isNow = now.has_task === false, share = `${figure(taskless)} of ${counted(steps.length, "step")}`;
    found.push({ isNow, words: isNow ? "The task is gone" : `No task at ${counted(taskless, "step")}`, detail: `The prompt lacks the whole task at ${share}.` });
  }
  if (defects) {
    found.push({ isNow: false, words: counted(defects, "defect"), detail: `${counted(defects, "message")} left out, which providers would reject.` });
  }
  return found.sort((a, b) => b.isNow - a.isNow);
}

/** Collects rectangles by their look. One filled trace for each is far quicker than bars. */
class Blocks {
  traces = new Map();

  add(colour, left, right, top, bottom, pattern = "") {
    const key = colour + pattern;
    if (!this.traces.has(key)) {
      const fillpattern = { shape: pattern, bgcolor: colour, fgcolor: "#ffffff", size: 6, solidity: 0.25 };
      this.traces.set(key, { x: [], y: [], mode: "none", fill: "toself", fillcolor: colour, ...(pattern && { fillpattern }) });
    }
    const { x, y } = this.traces.get(key);
    x.push(left, right, right, left, null);
    y.push(top, top, bottom, bottom, null);
  }
}

function drawChart(scene, parts) {
  const grid = parts.grid.getBoundingClientRect(), marks = parts.marks.getBoundingClientRect();
  const axis = parts.axis.getBoundingClientRect();
  if (!marks.width) return;
  const [from, to] = scene.range, pixel = (to - from) / marks.width;
  const tracks = [], blocks = new Blocks(), had = { x: [], y: [] }, missed = { x: [], y: [] }, { needs } = scene.step;
  scene.rows.forEach((row, index) => {
    if (!row.data || !scene.at(row).is_sent) return;
    const box = parts.rows.children[index].children[1].getBoundingClientRect();
    const top = box.top - marks.top, middle = top + box.height / 2;
    tracks.push([top - 2, top + box.height + 2]);
    addMessages(blocks, scene, row, top, box.height, pixel);
    const places = scene.at(row).places;
    const lacking = new Set(needs.filter((_, need) => places[need] === null).map((need) => need.source));
    const holding = new Set(places.map((place, need) => (place < 0 ? needs[need].source : place)));
    for (const [points, seqs] of [[had, holding], [missed, lacking]]) {
      for (const seq of seqs) {
        if (seq === null || (points === had && lacking.has(seq))) continue;
        points.x.push(scene.middleOf(seq));
        points.y.push(middle);
      }
    }
  });

  const height = axis.top - marks.top, sources = scene.marked.map((seq) => scene.middleOf(seq));
  const tip = marks.height - 6, ink = getComputedStyle(parts.grid).color;
  // On a phone the rows' words stand between the tracks, and no line may cross them.
  const stretches = marks.left - grid.left < 1 ? tracks : [[marks.height, height - 1]];
  const lines = sources.flatMap((x) => stretches.map(([top, bottom]) => [[x, x, null], [top, bottom, null]]));
  const guides = { x: lines.flatMap(([x]) => x), y: lines.flatMap(([, y]) => y) };
  const traces = [
    { ...guides, mode: "lines", line: { color: GREY, width: 1, dash: "dot" } },
    ...blocks.traces.values(),
    { x: sources, y: sources.map(() => tip), mode: "markers", marker: { symbol: "triangle-down", size: 11, color: ink } },
    { ...had, mode: "markers", marker: { size: 10, color: "#ffffff", line: { color: "#1d2430", width: 2 } } },
    { ...missed, mode: "markers", marker: { symbol: "x", size: 16, color: FAULT, line: { color: "#ffffff", width: 1.5 } } },
  ];
  const seq = scene.seq, slack = 2 * pixel;
  const frames = stretches.map(([y0, y1]) => ({
    type: "rect", x0: scene.starts[seq] - slack, x1: scene.starts[seq + 1] + slack, y0, y1,
    line: { color: ink, width: 1.2 }, opacity: 0.7, layer: "between",
  }));
  Object.assign(parts.chart.style, { left: `${marks.left - grid.left - CHART_MARGIN}px`, top: `${marks.top - grid.top}px` });
  Plotly.react(parts.chart, traces.map((trace) => ({ ...trace, cliponaxis: Boolean(scene.zoom) })), {
    width: marks.width + 2 * CHART_MARGIN,
    height: height + axis.height,
    margin: { l: CHART_MARGIN, r: CHART_MARGIN, t: 0, b: axis.height, autoexpand: false },
    xaxis: { range: [from, to], showgrid: false, zeroline: false, ticks: "outside", ticklen: 3, tickcolor: GREY, tickformat: ",d", nticks: Math.ceil(marks.width / 110) },
    yaxis: { range: [height, 0], visible: false },
    shapes: seq < scene.step.seq ? frames : [],
    font: chartFont(parts.grid),
    showlegend: false, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR,
  }, { staticPlot: true });
}

/** Draw one row's messages. The height of a message's colour is the share of it that is sent. */
function addMessages(blocks, scene, row, top, height, pixel) {
  const [from, to] = scene.range, bottom = top + height, middle = top + height / 2;
  for (let seq = 0; seq < scene.step.seq; seq++) {
    const left = scene.starts[seq], end = scene.starts[seq + 1];
    if (end < from || left > to) continue;
    const { state, tokens } = scene.fate(row, seq), message = scene.history.messages[seq];
    const colour = KINDS[message.kind].colour, right = end - left > 4 * pixel ? end - pixel : end;
    const visibleRight = Math.max(right, left + LEAST_PIXELS * pixel);
    if (state === "held") blocks.add(colour, left, visibleRight, top, bottom);
    else if (state === "recalled") blocks.add(KINDS.recalled.colour, left, visibleRight, top, bottom, KINDS.recalled.pattern);
    else if (state === "summarised") blocks.add(KINDS.summary.colour, left, right, middle - height / 4, middle + height / 4);
    else if (state === "evicted") blocks.add(`${GREY}66`, left, right, middle - height / 8, middle + height / 8);
    else {
      const level = bottom - height * clamp(tokens / message.tokens, 0.1, 0.9);
      blocks.add(`${colour}40`, left, right, top, level);
      blocks.add(colour, left, visibleRight, level, bottom);
    }
  }
}

/** Explain each mark that the rows can have in this conversation. */
function legendOf(scene) {
  const entry = (swatch, ...words) => h("span", swatch, ...words);
  const kinds = Object.keys(KINDS).filter((kind) => scene.history.messages.some((message) => message.kind === kind));
  const has = (state) => scene.drawnRows.some((row) => statesOf(row.data).has(state));
  return [
    h("span", "Held:"),
    ...kinds.map((kind) => entry(h(`i.ex-swatch.ml-${kind}`), KINDS[kind].label)),
    has("shortened") && entry(h("i.ex-swatch.ex-shortened.ml-tool"), "Shortened"),
    has("summarised") && entry(h("i.ex-swatch.ex-summarised.ml-summary"), "Summarised"),
    has("recalled") && entry(h("i.ex-swatch.ex-recalled.ml-recalled"), "Recalled"),
    entry(h("i.ex-swatch.ex-evicted"), "Evicted"),
    entry(h("i.ex-had"), "Needed, and found here"),
    entry(h("b.ex-bad", "✖"), "Needed, and missing"),
    entry(h("i.ex-tick"), "On the slider: a miss"),
  ];
}

const statesOf = (data) => (data.states ??= new Set(data.fates.flat().map((fate) => fate.state)));

/** List what the step's reply needs, with what is missed first. */
function needsOf(scene) {
  const needs = scene.step.needs.map((need, index) => ({ ...need, rows: scene.rowsMissing(index), seq: scene.markOf(index) }));
  const reply = actionButton(".ml-link", "message", scene.step.seq, "This step’s reply");
  const chips = needs.sort((a, b) => b.rows.length - a.rows.length).slice(0, MOST_NEEDS).map(({ value, source, rows, seq }) => {
    const lacking = rows.length ? `Missing under ${rows.map((row) => row.title).join(", ")}.` : "Every row has it.";
    const chip = actionButton(rows.length ? ".ex-chip.ex-missed" : ".ex-chip", "message", seq,
      rows.length > 0 && h("b.ex-bad", "✖ "), h("small", `#${seq} `), excerpt(value, 36));
    return withProperties(chip, { title: `${excerpt(value, 300)}\nFirst given in message #${source}. ${lacking}` });
  });
  const more = needs.length - chips.length;
  return [h("span", reply, needs.length ? " needs" : " needs no name, number or line from earlier."), ...chips, more > 0 && h("span", `and ${figure(more)} more`)];
}

/** Explain a row's marks on one message. */
function neededIn(scene, row, seq) {
  const { needs } = scene.step, { places } = scene.at(row);
  const line = (words, found) => found.length > 0 && h("", `${words}: ${excerpt(found.map((need) => need.value).join(", "), 90)}`);
  return [
    line("✖ Missing", needs.filter((need, index) => places[index] === null && need.source === seq)),
    line("○ Needed, and found here", needs.filter((_, index) => places[index] === seq)),
    line("○ Needed, and kept in a summary or other added text", needs.filter((need, index) => places[index] < 0 && need.source === seq)),
  ];
}

/** Let the pointer read a message by hovering, choose it by clicking, and zoom by dragging. */
function listenToRows(scene, parts, change) {
  const tokensAt = (x) => {
    const { left, width } = parts.marks.getBoundingClientRect(), [from, to] = scene.range;
    return from + clamp((x - left) / width, 0, 1) * (to - from);
  };
  // A mark is wider than a thin message, and a click on it means that message.
  const seqAt = (x) => {
    const reach = tokensAt(x + 7) - tokensAt(x), distance = (seq) => Math.abs(scene.middleOf(seq) - tokensAt(x));
    const rings = scene.drawnRows.flatMap((row) => scene.at(row).places).filter((seq) => seq !== null && seq >= 0);
    const near = [...scene.marked, ...rings].filter((seq) => distance(seq) <= reach);
    return near.sort((a, b) => distance(a) - distance(b))[0] ?? scene.seqAt(tokensAt(x));
  };
  const rowOf = (event) => event.target.closest("[data-row]")?.dataset.row;
  let pressed = null;

  parts.grid.addEventListener("pointerdown", (event) => {
    pressed = event.button === 0 && event.target.closest(".ex-track") ? event.clientX : null;
    if (pressed !== null) event.target.setPointerCapture(event.pointerId);
  });
  parts.grid.addEventListener("pointermove", (event) => {
    const grid = parts.grid.getBoundingClientRect(), x = event.clientX;
    parts.drag.hidden = pressed === null || Math.abs(x - pressed) < 8;
    Object.assign(parts.drag.style, { left: `${Math.min(x, pressed) - grid.left}px`, width: `${Math.abs(x - pressed)}px` });
    const seq = event.pointerType === "mouse" && pressed === null && event.target.closest(".ex-track") ? seqAt(x) : null;
    parts.tip.hidden = seq === null;
    if (seq === null) return;
    const row = scene.rows[rowOf(event)], { tokens, text } = scene.history.messages[seq];
    fill(parts.tip, h("b", `${scene.nameOf(seq)} · ${counted(tokens, "token")}`), h("", excerpt(text, 110)),
      row?.data && h("i", `${row.title}: ${scene.fateInWords(row, seq)}`), ...(row?.data ? neededIn(scene, row, seq) : []));
    const left = clamp(x - grid.left + 12, 0, grid.width - parts.tip.offsetWidth);
    Object.assign(parts.tip.style, { left: `${left}px`, top: `${event.clientY - grid.top + 16}px` });
  });
  parts.grid.addEventListener("pointerup", (event) => {
    const [from, x, isDrag] = [pressed, event.clientX, !parts.drag.hidden];
    release();
    if (from === null) return;
    const zoom = [tokensAt(Math.min(from, x)), tokensAt(Math.max(from, x))];
    if (isDrag) change(zoom[1] - zoom[0] >= 4 ? { zoom } : {});
    else if (seqAt(x) !== null) change({ chosenMessage: seqAt(x), ...(rowOf(event) && { chosenRow: +rowOf(event) }) });
  });
  function release() {
    pressed = null;
    parts.drag.hidden = parts.tip.hidden = true;
  }
  parts.grid.addEventListener("pointercancel", release);
  parts.grid.addEventListener("pointerleave", release);
}
