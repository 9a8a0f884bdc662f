// A plan's chart of cost against what users feel.

// Plotly reads tags and entities in a label, and a setup's name can hold a workspace's.
function asText(text) {
  return text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
}

function drawTradeOff(chart, { currency, points, marked }, width) {
  const wrapped = (line) => line.match(/\S.{0,39}(?=\s|$)|\S{1,40}/gsu) ?? [];
  const dots = (some, marker) => ({
    type: "scatter", mode: "markers", marker, cliponaxis: false,
    x: some.map((point) => point.cost), y: some.map((point) => point.felt),
    text: some.map((point) => point.lines.flatMap(wrapped).map(asText).join("<br>")),
    hovertemplate: "%{text}<extra></extra>",
  });
  const traces = [
    dots(points.filter((point) => !point.meets_goal), { size: 6, color: colour("missing"), opacity: 0.7 }),
    dots(points.filter((point) => point.meets_goal), { size: 7, color: colour("passing"), opacity: 0.8 }),
  ];
  const colourOf = (point) => colour(point.name === "Today" ? "ink" : "link");
  for (const point of marked) {
    traces.push(dots([point], { size: 14, color: colourOf(point), line: { width: 2, color: "#fff" } }));
  }
  const axis = { fixedrange: true, gridcolor: colour("rule"), zerolinecolor: colour("missing"), tickformat: ",~r" };
  const unit = currency === "USD" ? { tickprefix: "$" } : { ticksuffix: ` ${currency}` };
  const top = [...points, ...marked].reduce((most, point) => Math.max(most, point.felt), 1);
  Plotly.react(chart, traces, {
    ...baseLayout(width, 280), margin: { ...MARGIN, r: 24, b: 28 }, hovermode: "closest", dragmode: false,
    xaxis: { ...axis, ...unit, zeroline: false, tickangle: 0, nticks: Math.max(4, Math.floor(width / 120)) },
    yaxis: { ...axis, range: [-0.05 * top, 1.25 * top], nticks: 6, ticks: "outside", tickcolor: "#fff", tickformat: top >= 1e4 ? "~s" : ",~r" },
    // The second label sits higher, in case both mark the same spot.
    annotations: marked.map((point, n) => ({
      x: point.cost, y: point.felt, text: `<b>${point.name}</b>`, ax: 0, ay: -28 - 16 * n, standoff: 7, arrowhead: 0,
      arrowwidth: 1, arrowcolor: colourOf(point), bgcolor: "#fff", font: { size: 12, color: colourOf(point) },
    })),
  }, CONFIG);
}
