// Misses against budget: a curve for each row, on a scale of ratios, with the present budget marked.

const CURVE_MARGIN = { l: 48, r: 16, t: 22, b: 44, autoexpand: false };

/** The ends of the budget axis, as powers of ten. */
function budgetRange({ plan }) {
  const powers = [...plan.budgets, plan.budget].map(Math.log10);
  const low = Math.min(...powers), high = Math.max(...powers), slack = Math.max((high - low) * 0.04, 0.01);
  return [low - slack, high + slack];
}

/** Round budgets that are far enough apart to be read. */
function budgetTicks([low, high], width) {
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) {
    const multiples = high - low > 1.8 ? [1, 3] : high - low > 0.7 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 3, 4, 5, 6, 8];
    for (const tick of multiples.map((multiple) => multiple * 10 ** power)) {
      const room = ticks.length ? (Math.log10(tick / ticks.at(-1)) / (high - low)) * width : Infinity;
      if (Math.log10(tick) >= low && Number.isInteger(tick) && room > 48) ticks.push(tick);
    }
  }
  return ticks;
}

function drawCurves(scene, parts) {
  const { clientWidth: width, clientHeight: height } = parts.curves, range = budgetRange(scene), { budget } = scene.plan;
  if (!width) return;
  const font = chartFont(parts.grid);
  const traces = scene.rows.map((row, index) => {
    // Curves often coincide, so those beneath are wider.
    const extra = Math.min(scene.rows.length - 1 - index, 3) * 0.7;
    const flat = row.data ? range.map((power) => [10 ** power, row.data.misses]) : [];
    const points = row.has_curve ? [...(scene.points.get(row.curve) ?? [])].sort((a, b) => a[0] - b[0]) : flat;
    return {
      x: points.map(([x]) => x), y: points.map(([, y]) => y), name: row.title.replaceAll("<", "&lt;"), connectgaps: true,
      mode: row.has_curve ? "lines+markers" : "lines", cliponaxis: false, hoverinfo: row.has_curve ? "x+y+name" : "skip",
      line: { color: row.colour, width: 1.5 + extra, dash: row.has_curve ? "solid" : "dash" }, marker: { symbol: row.symbol, size: 7 + extra },
    };
  });
  const most = Math.max(1, ...traces.flatMap((trace) => trace.y));
  const share = (Math.log10(budget) - range[0]) / (range[1] - range[0]);
  Plotly.react(parts.curves, traces, {
    width, height, margin: CURVE_MARGIN, font,
    xaxis: { type: "log", range, title: { text: "budget, in tokens", font, standoff: 4 }, tickvals: budgetTicks(range, width), tickformat: ",d", gridcolor: GRID, fixedrange: true },
    yaxis: { range: [0, most * 1.06], title: { text: "steps with a miss", font, standoff: 4 }, tickformat: ",d", ...(most < 6 && { dtick: 1 }), gridcolor: GRID, zerolinecolor: GREY, fixedrange: true },
    shapes: [{ type: "line", x0: budget, x1: budget, y0: 0, y1: 1, yref: "paper", line: { color: GREY, width: 2, dash: "dot" } }],
    annotations: [{ x: Math.log10(budget), y: 1, yref: "paper", yanchor: "bottom", xanchor: share > 0.8 ? "right" : share < 0.2 ? "left" : "center", text: `this budget, ${figure(budget)}`, showarrow: false }],
    hovermode: "x unified", hoverlabel: { bgcolor: "#ffffff", font: { color: "#1d2430" }, namelength: -1 },
    showlegend: false, dragmode: false, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR,
  }, { displayModeBar: false });
  fill(parts.curveLegend, ...scene.rows.map((row) => h("span", symbolOf(row), row.title)));
}

/** Return the budget under the pointer: that of a point close by, or else a round one. */
function budgetAt(scene, parts, x) {
  const { left, width } = parts.curves.getBoundingClientRect(), [low, high] = budgetRange(scene);
  const pixel = (high - low) / (width - CURVE_MARGIN.l - CURVE_MARGIN.r);
  const ends = [Math.min, Math.max].map((end) => Math.log10(end(...scene.plan.budgets)));
  const power = clamp(low + (x - left - CURVE_MARGIN.l) * pixel, ...ends);
  const near = scene.plan.budgets.find((budget) => Math.abs(Math.log10(budget) - power) < 6 * pixel);
  return near ?? Math.max(Math.round((10 ** power).toPrecision(2)), 1);
}
