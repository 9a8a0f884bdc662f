// The plan's ranges: a line for what to expect, in a band that holds nine futures in ten.

function drawBands(printedWidth) {
  const bands = JSON.parse(byId("bands").textContent);
  for (const chart of document.querySelectorAll("[data-band]")) {
    const { x, low, middle, high, today, currency = "" } = bands[chart.dataset.band];
    const line = (y, name, more) => ({
      x, y, name, type: "scatter", mode: "lines", hovertemplate: `%{y:,.0f} ${currency}`, ...more,
    });
    const traces = [
      line(high, "Top of the range", { line: { width: 0 } }),
      line(low, "Bottom of the range", { line: { width: 0 }, fill: "tonexty", fillcolor: colour("background") + "40" }),
      line(middle, "Expected", { line: { width: 2.5, color: colour("link") } }),
      ...(today ? [line(x.map(() => today), "Today", { line: { width: 1.5, dash: "dash", color: colour("ink") } })] : []),
    ];
    const width = printedWidth ? printedWidth * chart.dataset.share - 8 : chart.clientWidth;
    const axis = { fixedrange: true, gridcolor: colour("rule") };
    Plotly.react(chart, traces, {
      ...baseLayout(width, printedWidth ? 140 : 200),
      hovermode: "x unified",
      xaxis: { ...axis, showgrid: false, type: "date" },
      yaxis: { ...axis, rangemode: "tozero", tickformat: ",.0f", automargin: true },
    }, CONFIG);
  }
}

addEventListener("resize", () => matchMedia("print").matches || drawBands());
addEventListener("beforeprint", () => drawBands(PRINTED_WIDTH));
addEventListener("afterprint", () => drawBands());
drawBands();
