// What the reader has zoomed to, and the controls that change it.

const byId = (id) => document.getElementById(id);
const LEAST_TIMEPOINTS = 10;
// Thirty days of throttling and their aftermath. More would freeze the page for too long.
const MOST_EPISODE_POINTS = 120000;
const PRINTED_WIDTH = 680;
const unpacked = [];
const shown = { start: -Infinity, end: Infinity, isEpisode: false, width: 0 };

function currentView() {
  const number = byId("view").selectedIndex;
  return (unpacked[number] ??= unpackView(DATA.views[number]));
}

function lengthOf(timepoints) {
  const minutes = (timepoints * DATA.timepoint_ms) / 60e3;
  return minutes < 120 ? `${minutes} min` : `${+(minutes / 60).toFixed(1)} h`;
}

function draw(width = byId("timeline").clientWidth) {
  const view = currentView();
  const overlaps = shown.start < view.end && shown.end > view.first;
  const start = overlaps ? Math.max(shown.start, view.first) : view.first;
  const end = overlaps ? Math.min(shown.end, view.end) : view.end;
  const isWhole = shown.isEpisode && end - start <= MOST_EPISODE_POINTS;
  const points = thinned(view, start, end, isWhole ? MOST_EPISODE_POINTS : 1.5 * width);
  shown.width = width;
  shown.drawn = { start, end };
  drawTimeline(view, points, { start, end, width, isLog: byId("log").checked });
  const detail = points.widest > 1 ? `peaks of each ${lengthOf(points.widest)}` : "every timepoint";
  byId("showing").textContent = `${timeOf(start).slice(0, 16)} to ${timeOf(end).slice(0, 16)} ${DATA.zone}, ${detail}`;
  for (const chart of document.querySelectorAll(".chart.js-plotly-plot:not([data-linked])")) link(chart);
}



function zoom(start, end, episode = null) {
  start = Math.floor(start);
  Object.assign(shown, { start, end: Math.max(Math.ceil(end), start + LEAST_TIMEPOINTS), isEpisode: !!episode });
  document.querySelector("tr[aria-current]")?.removeAttribute("aria-current");
  episode?.setAttribute("aria-current", "true");
  draw();
}

function link(chart) {
  chart.dataset.linked = "";
  chart.on("plotly_relayout", (change) => {
    const range = change["xaxis.range"] ?? [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (range[0] && range[1]) zoom(...chart.layout.xaxis.range.map(timepointOf));
  });
  chart.on("plotly_doubleclick", () => zoom(-Infinity, Infinity));
}

for (const button of document.querySelectorAll("[data-shift], [data-scale]")) {
  button.addEventListener("click", () => {
    const { start, end } = shown.drawn, view = currentView();
    const { shift = 0, scale = 1 } = button.dataset;
    const span = Math.round((end - start) * scale);
    const wanted = Math.round((start + end - span) / 2 + shift * span);
    const within = Math.max(Math.min(wanted, view.end - span), view.first);
    zoom(within, within + span);
  });
}
for (const row of document.querySelectorAll("tr[data-view]")) {
  row.addEventListener("click", () => {
    byId("view").selectedIndex = +row.dataset.view;
    zoom(+row.dataset.start, +row.dataset.end, row);
    byId("timeline").scrollIntoView();
  });
}
for (const button of document.querySelectorAll(".expand")) {
  button.addEventListener("click", () => button.previousElementSibling.classList.add("expanded"));
}
byId("all").addEventListener("click", () => zoom(-Infinity, Infinity));
byId("view").addEventListener("change", () => draw());
byId("log").addEventListener("change", () => draw());
addEventListener("resize", () => {
  if (!matchMedia("print").matches && byId("timeline").clientWidth !== shown.width) draw();
});
addEventListener("beforeprint", () => draw(PRINTED_WIDTH));
addEventListener("afterprint", () => draw());

document.body.classList.add("scripted");
draw();
