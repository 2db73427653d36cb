// The chosen message: its text, with what a row cut from it, and each policy's reason.

function drawMessage(scene, parts) {
  const seq = scene.seq, message = scene.history.messages[seq], isPast = seq < scene.step.seq;
  fill(parts.messageHeading, h(`i.ex-swatch.ml-${message.kind}`), `Message ${scene.nameOf(seq)} · ${counted(message.tokens, "token")}`);
  parts.earlier.disabled = seq === 0;
  parts.later.disabled = seq === scene.history.messages.length - 1;
  const later = seq === scene.step.seq ? "This is the step’s reply, as it was recorded." : "This message comes after this step.";
  fill(parts.fates, ...(isPast ? scene.drawnRows.map((row) => fateOf(scene, row, seq)) : [h("", later)]), usesOf(scene, seq));

  const row = scene.row, lost = isPast && row && scene.at(row).is_sent ? scene.fate(row, seq).lost : [];
  const values = scene.step.needs.map((need) => need.value).filter((value) => message.text.includes(value));
  fill(parts.textNote,
    lost.length > 0 && h("span", h("del", "Struck out"), `: cut by ${row.title}. `),
    values.length > 0 && h("span", h("mark", "Marked"), ": needed at this step."));
  const key = JSON.stringify([scene.plan.history, seq, lost, values]);
  if (key === parts.text.shown) return;
  parts.text.shown = key;
  parts.text.classList.toggle("ex-code", message.kind === "tool" || Boolean(message.tool));
  parts.text.replaceChildren(markedText(message.text, lost, values));
  if (message.is_cut) parts.text.append(h("p.ex-faint", "The rest is too long to show here. Inspect has all of it."));
  if (!message.text) parts.text.append(h("span.ex-faint", "It has no text."));
  const first = parts.text.querySelector("mark");
  parts.text.scrollTop = first ? first.offsetTop - parts.text.clientHeight / 3 : 0;
}

function fateOf(scene, row, seq) {
  const fate = scene.at(row).is_sent ? scene.fate(row, seq) : null, title = h("b", symbolOf(row), `${row.title}: `);
  const words = fate ? [...explanationOf(scene, row, seq, fate), ...outcomesOf(scene, row, seq)] : [`${scene.fateInWords(row, seq)}.`];
  return withProperties(actionButton(".ex-fate", "row", scene.rows.indexOf(row), title, ...words), { ariaPressed: row === scene.row });
}

/** Say which of the needed values that this message first gave the row lacks, or has from elsewhere. */
function outcomesOf(scene, row, seq) {
  const { places } = scene.at(row), own = [...scene.step.needs.entries()].filter(([, need]) => need.source === seq);
  const missed = own.filter(([index]) => places[index] === null);
  const elsewhere = own.filter(([index]) => places[index] !== null && places[index] !== seq);
  const listed = (needs) => `“${excerpt(needs[0][1].value, 30)}”${needs.length > 1 ? ` and ${needs.length - 1} more` : ""}`;
  const holders = new Set(elsewhere.map(([index]) => (places[index] < 0 ? "added text, such as a summary" : `#${places[index]}`)));
  return [
    missed.length > 0 && h("small.ex-bad", `✖ Misses ${listed(missed)}.`),
    elsewhere.length > 0 && h("small", `○ Still has ${listed(elsewhere)}, from ${[...holders].slice(0, 3).join(", ")}.`),
  ];
}

function explanationOf(scene, row, seq, fate) {
  const steps = scene.history.steps;
  const next = row.data.fates[seq].find((each) => each.step > scene.index && each.state !== fate.state);
  // A reason names only the turn, which in an agent's run has many steps.
  const since = fate.state !== "held" && steps[fate.step].label.includes(".") ? ` since ${steps[fate.step].words}` : "";
  const ahead = next ? ` At ${steps[next.step].words} it will be ${next.state}.` : fate.state === "held" ? " It never leaves." : "";
  const isRecut = fate.state === "shortened" && row.data.fates[seq].some((each) => each.state === fate.state && each.step < fate.step);
  return [`${scene.fateInWords(row, seq)}${since}.`, h("small", `${isRecut ? "Cut more than once. " : ""}${fate.reason}${ahead}`.trim())];
}

/** List the steps that need something which this message was the first to give. */
function usesOf(scene, seq) {
  const steps = [...scene.history.steps.entries()].filter(([, step]) => step.needs.some((need) => need.source === seq));
  const links = steps.slice(0, 12).map(([index, step]) => actionButton(".ml-link", "step", index, step.label));
  const more = steps.length - links.length;
  return steps.length > 0 && h(".ex-uses", `Needed at ${steps[0][1].words.split(" ")[0]}${steps.length > 1 ? "s" : ""}`, ...links, more > 0 && `and ${figure(more)} more`);
}

/** Strike out the `lost` ranges of a text, and mark each of `values` in it. */
function markedText(text, lost, values) {
  // The ranges count characters as Python does, and not UTF-16's halves of them.
  const characters = lost.length ? [...text] : [text], whole = document.createDocumentFragment();
  const pattern = values.length && new RegExp(`(${values.toSorted((a, b) => b.length - a.length).map((value) => value.replace(/[^\w\s]/g, "\\$&")).join("|")})`);
  const add = (parent, start, stop) => {
    const piece = characters.slice(start, stop).join("");
    (pattern ? piece.split(pattern) : [piece]).forEach((part, index) => parent.append(index % 2 ? h("mark", part) : part));
  };
  let position = 0;
  for (const [start, stop] of lost) {
    add(whole, position, start);
    add(whole.appendChild(h("del")), start, stop);
    position = stop;
  }
  add(whole, position);
  return whole;
}
