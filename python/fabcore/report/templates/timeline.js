// The charts over time. They share one range of timepoints, and are redrawn when it changes.

const STYLE = getComputedStyle(document.body);
const colour = (name) => STYLE.getPropertyValue(`--${name}`).trim();
const keyOf = (state) => document.querySelector(`[data-key=${state}]`);
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false, doubleClick: false };
const MARGIN = { l: 54, r: 8, t: 6, b: 22 };

function baseLayout(width, height) {
  return {
    width, height, margin: MARGIN, showlegend: false,
    font: { family: STYLE.fontFamily, size: 11, color: colour("quiet") },
    hoverlabel: { bgcolor: "#fff", bordercolor: colour("missing"), align: "left", font: { size: 12, color: colour("ink") } },
  };
}

// A step holds its value up to the next edge, so the last value is drawn twice.
function steps(points, values, name, hover, more = {}) {
  return {
    x: points.times, y: [...values, values[values.length - 1]], name,
    type: "scatter", mode: "lines", line: { shape: "hv", width: 1, color: colour(name) },
    fill: "tozeroy", fillcolor: colour(name) + "40", hovertemplate: `${hover}<extra></extra>`, ...more,
  };
}

// One shape over all the stretches in which a state holds.
function shading(points, state, more) {
  const bit = 1 << DATA.states.indexOf(state), { states } = points.columns;
  const x = (n) => points.times[n].replace(" ", "_");
  const { bottom = 0, top = 1, ...style } = more;
  let path = "";
  states.forEach((held, n) => {
    if (held & bit && !(states[n - 1] & bit)) path += `M${x(n)},${bottom}V${top}`;
    if (held & bit && !(states[n + 1] & bit)) path += `H${x(n + 1)}V${bottom}Z`;
  });
  const shape = { type: "path", name: state, path, xref: "x", yref: "paper", layer: "below" };
  return path ? [{ ...shape, fillcolor: colour(state), line: { width: 0.6, color: colour(state) }, ...style }] : [];
}

function utilization(points) {
  const { utilization_pct: total, background_pct: background, base_cu: cu, states } = points.columns;
  const names = DATA.states.map((state) => keyOf(state).textContent);
  const details = total.map((value, n) => {
    const held = names.filter((_, bit) => states[n] & (1 << bit));
    const isOne = points.edges[n + 1] - points.edges[n] === 1;
    // Peaks of the two may fall in different timepoints, so only a single one has a difference.
    const interactive = isOne ? [`Interactive ${Math.max(value - background[n], 0).toFixed(1)}%`] : [];
    return [`of ${cu[n]} CU`, ...interactive, ...held].join("<br>");
  });
  const solid = (name) => ({ fillcolor: colour(name) });
  return {
    height: 250, unit: "%", peak: total,
    traces: [
      steps(points, total, "interactive", `${points.prefix}%{y:,.1f}% %{text}`, {
        ...solid("interactive"), text: [...details, details[details.length - 1]],
      }),
      steps(points, background, "background", "Background %{y:,.1f}%", solid("background")),
    ],
    shapes: [
      ...["workspace_limit", "surge_protection"].flatMap((state) => shading(points, state, { opacity: 0.7 })),
      ...DATA.gauges.flatMap((stage) => shading(points, stage, { bottom: 0.965, layer: "above" })),
    ],
  };
}

function panels(points, view) {
  const { columns, prefix } = points;
  const cuSeconds = (name, values) => ({
    peak: values, traces: [steps(points, values, name, `${prefix}%{y:,.1f} CU-seconds`)],
  });
  const found = { utilization: utilization(points) };
  for (const [rank, stage] of DATA.gauges.entries()) {
    const values = columns[`${stage}_pct`];
    found[stage] = {
      unit: "%", peak: values, traces: [steps(points, values, "gauge", `${prefix}%{y:,.2f}%`)],
      shapes: DATA.gauges.slice(rank).flatMap((worse) => shading(points, worse, { opacity: 0.25 })),
    };
  }
  found.carryforward = cuSeconds("carryforward", columns.carryforward_cu_seconds);
  for (const [name, column] of [["overage", "overage_cu_seconds"], ["settled", "pause_cu_seconds"]]) {
    if (view.columns[column].some((value) => value > 0)) found[name] = cuSeconds(name, columns[column]);
  }
  if (view.columns.base_cu.some((cu) => cu !== view.columns.base_cu[0])) {
    found.size = { peak: columns.base_cu, traces: [steps(points, columns.base_cu, "gauge", `${prefix}%{y} CU`)] };
  }
  return found;
}

function valueAxis(panel, isLog) {
  const top = panel.peak.reduce((a, b) => Math.max(a, b), panel.unit ? DATA.throttle_pct : 1);
  const axis = {
    fixedrange: true, gridcolor: colour("rule"), zerolinecolor: colour("missing"), nticks: panel.height ? 6 : 4,
    ticks: "outside", ticklen: 4, tickcolor: "#fff", ticksuffix: panel.unit ?? "", tickformat: top >= 1e4 ? "~s" : ",~r",
  };
  if (!isLog || !panel.unit) return { ...axis, type: "linear", range: [0, top * 1.12] };
  return { ...axis, type: "log", dtick: Math.ceil(Math.log10(top) / 4), range: [0, Math.log10(top) * 1.1] };
}

function timeAxis(start, end, width) {
  return {
    type: "date", range: [timeOf(start), timeOf(end)], showgrid: false, ticks: "outside", ticklen: 3,
    tickcolor: colour("missing"), tickangle: 0, nticks: Math.max(3, Math.floor(width / 110)),
    hoverformat: `%a %Y-%m-%d %H:%M:%S ${DATA.zone}`,
    tickformatstops: [
      { dtickrange: [null, 59e3], value: "%H:%M:%S" },
      { dtickrange: [59e3, 2 * 3600e3], value: "%H:%M" },
      { dtickrange: [2 * 3600e3, 86399e3], value: "%-d %b %H:%M" },
      { dtickrange: [86399e3, 20 * 86400e3], value: "%a %-d %b" },
      { dtickrange: [20 * 86400e3, null], value: "%b %Y" },
    ],
  };
}

function drawTimeline(view, points, { start, end, width, isLog }) {
  points.times = points.edges.map(timeOf);
  points.prefix = points.widest > 1 ? "Peak: " : "";
  const pauses = shading(points, "pause", {});
  const line = (more, dash, name) => ({ type: "line", line: { width: 1, dash, color: colour(name) }, ...more });
  const limit = line({ xref: "paper", x0: 0, x1: 1, y0: DATA.throttle_pct, y1: DATA.throttle_pct }, "dash", "ink");
  // Smoothed usage goes on after the last operation, and should not look like a quiet day.
  const last = timeOf(view.telemetryEnd);
  const hasTail = start < view.telemetryEnd && view.telemetryEnd + 1 < end;
  const tail = hasTail ? [line({ yref: "paper", x0: last, x1: last, y0: 0, y1: 1 }, "dot", "quiet")] : [];
  const side = view.telemetryEnd > (start + end) / 2 ? "right" : "left";
  const tailNote = { x: last, y: 0.93, yref: "paper", xanchor: side, yanchor: "top", text: "telemetry ends", showarrow: false };

  const found = panels(points, view);
  const held = points.columns.states.reduce((a, b) => a | b, 0);
  DATA.states.forEach((state, bit) => (keyOf(state).hidden = !(held & (1 << bit))));
  document.getElementById("no-overage").hidden = "overage" in found;

  for (const figure of document.querySelectorAll("[data-panel]")) {
    const panel = found[figure.dataset.panel];
    figure.hidden = !panel;
    if (!panel) continue;
    Plotly.react(figure.querySelector(".chart"), panel.traces, {
      ...baseLayout(width, panel.height ?? 112),
      xaxis: timeAxis(start, end, width), yaxis: valueAxis(panel, isLog),
      shapes: [...(panel.shapes ?? []), ...pauses, ...(panel.unit ? [limit] : []), ...tail],
      annotations: hasTail && panel.height ? [tailNote] : [],
      // On a touch screen a drag must scroll the page.
      hovermode: "x unified", dragmode: IS_TOUCH ? false : "zoom",
    }, CONFIG);
  }
}
