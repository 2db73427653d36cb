// What fills one row's prompt: its tokens by tool and by message, and those that go unused.

const MOST_BARS = 7;

function drawContents(scene, parts) {
  const row = scene.row;
  fill(parts.tabs, ...scene.drawnRows.map((each) => withProperties(
    actionButton(".ex-button.ex-small", "row", scene.rows.indexOf(each), symbolOf(each), each.title), { ariaPressed: each === row })));
  const isSent = row && scene.at(row).is_sent;
  const messages = isSent ? sentMessages(scene, row) : [], { tokens, added } = isSent ? scene.at(row) : { added: {} };

  const groups = new Map();
  for (const message of messages) {
    const { kind, tool } = scene.history.messages[message.seq];
    const label = tool ? `${excerpt(tool, 40)}: ${kind === "tool" ? "results" : "calls"}` : KINDS[kind].label;
    const group = groups.get(label) ?? { label, kind, tokens: 0, unused: 0 };
    groups.set(label, { ...group, tokens: group.tokens + message.tokens, unused: group.unused + message.unused });
  }
  const others = Object.entries(added).filter(([kind]) => kind !== "framing").map(([kind, tokens]) => ({ label: KINDS[kind].label, kind, tokens, unused: 0 }));
  const all = largestFirst([...groups.values(), ...others]), rest = all.length > MOST_BARS ? all.splice(MOST_BARS - 1) : [];
  if (rest.length) {
    const total = (field) => sum(rest.map((group) => group[field]));
    all.push({ label: `${figure(rest.length)} others`, kind: "framing", tokens: total("tokens"), unused: total("unused") });
  }
  fill(parts.groups, ...barsOf(all));
  fill(parts.largest, ...barsOf(largestFirst(messages).slice(0, MOST_BARS)));

  const unused = sum(messages.map((message) => message.unused));
  fill(parts.unused, ...(tokens ? [
    h("b", `${Math.round((100 * unused) / tokens)}% goes unused`), " ", h("i.ex-swatch.ex-unused.ml-tool"),
    `Of the ${counted(tokens, "token")} that ${row.title} sends at ${scene.step.words}, ${figure(unused)} are in earlier messages `
      + "from which neither this reply nor a later one takes a name, number or line.",
  ] : ["Nothing is sent at this step."]));
}

const largestFirst = (items) => items.toSorted((a, b) => b.tokens - a.tokens);

function sentMessages(scene, row) {
  return scene.history.messages.slice(0, scene.step.seq).flatMap(({ kind, used_until }, seq) => {
    const { state, tokens } = scene.fate(row, seq), unused = used_until < scene.index ? tokens : 0;
    return state === "held" || state === "shortened" ? [{ seq, label: scene.nameOf(seq), kind, tokens, unused }] : [];
  });
}

function barsOf(items) {
  const most = Math.max(1, ...items.map((item) => item.tokens));
  const part = (selector, tokens) => withProperties(h(selector), { style: { width: `${(100 * tokens) / most}%` } });
  return items.flatMap(({ seq, label, kind, tokens, unused }) => [
    seq === undefined ? h("span", label) : actionButton(".ml-link", "message", seq, label),
    withProperties(h(`.ex-bar.ml-${kind}`, part("i", tokens - unused), part("i.ex-unused", unused)), { title: `${figure(unused)} of ${counted(tokens, "token")} unused` }),
    h("span.ex-figure", figure(tokens)),
  ]);
}
