// A view's samples: unpacked once, then thinned to what a zoom needs. Times are timepoint numbers.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
// Up to a day is drawn whole. Beyond that, points are about a pixel apart.
const WHOLE_TIMEPOINTS = 2880;
const WIDTHS_TIMEPOINTS = [2, 4, 10, 20, 30, 60, 120, 240, 360, 720, 1440, 2880, 5760, 20160];

// The inverse of packing.py. Values pass 32 bits, so there are no bit operators on them.
function unpack({ step, text }) {
  const bytes = atob(text), values = [];
  let position = 0, steps = 0;
  const varint = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(position++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (position < bytes.length) {
    const zigzag = varint();
    steps += zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
    for (let run = zigzag ? 1 : varint(); run > 0; run--) values.push(steps * step);
  }
  return Float64Array.from(values);
}

// Sample n runs from edges[n] to edges[n + 1].
function unpackView(view) {
  const { width, ...packed } = view.columns;
  const edges = [view.first], columns = {};
  for (const timepoints of unpack(width)) edges.push(edges[edges.length - 1] + timepoints);
  for (const name in packed) columns[name] = unpack(packed[name]);
  return { edges, columns, first: view.first, end: edges[edges.length - 1], telemetryEnd: view.telemetry_end };
}

// The samples from start to end, merged into at most about mostPoints. Each keeps its peaks.
function thinned(view, start, end, mostPoints) {
  const span = end - start;
  const isWhole = span <= Math.max(WHOLE_TIMEPOINTS, mostPoints);
  const width = isWhole ? 1 : WIDTHS_TIMEPOINTS.find((each) => span / each <= mostPoints) ?? span / mostPoints;
  const rows = [];
  let row = Math.max(view.edges.findIndex((edge) => edge > start) - 1, 0);
  for (let bucket = null; view.edges[row] < Math.min(end, view.end); row++) {
    const own = Math.floor(view.edges[row] / width);
    if (own !== bucket) rows.push(row);
    bucket = own;
  }
  rows.push(row);
  const columns = {};
  for (const [name, values] of Object.entries(view.columns)) {
    const merge = name === "states" ? (a, b) => a | b : Math.max;
    columns[name] = rows.slice(1).map((next, point) => {
      let merged = 0;
      for (let each = rows[point]; each < next; each++) merged = merge(merged, values[each]);
      return merged;
    });
  }
  const edges = rows.map((each) => view.edges[each]);
  const widest = edges.reduce((most, edge, n) => (n ? Math.max(most, edge - edges[n - 1]) : 1), 1);
  return { edges, columns, widest };
}

function offsetOf(timepoint) {
  return (DATA.offsets_ms.findLast(([since]) => since <= timepoint) ?? DATA.offsets_ms[0])[1];
}

// Plotly shows a date string as it is, but a number or a Date in the browser's zone.
function timeOf(timepoint) {
  return new Date(timepoint * DATA.timepoint_ms + offsetOf(timepoint)).toISOString().slice(0, 19).replace("T", " ");
}

// Plotly leaves off the parts of a time that are zero.
function timepointOf(text) {
  const [year, month, day, hour = 0, minute = 0, second = 0] = text.split(/[- :]/).map(Number);
  const local = Date.UTC(year, month - 1, day, hour, minute, second) / DATA.timepoint_ms;
  return local - offsetOf(local - offsetOf(local) / DATA.timepoint_ms) / DATA.timepoint_ms;
}
