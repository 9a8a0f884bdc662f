// Sorting and filtering the table of items.

for (const table of document.querySelectorAll("table.items")) {
  const body = table.tBodies[0];
  const keyOf = (cell) => (cell.classList.contains("figure") ? parseFloat(cell.textContent.replaceAll(",", "")) : cell.textContent.toLowerCase());
  for (const header of table.tHead.rows[0].cells) {
    const button = Object.assign(document.createElement("button"), { className: "link", textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const first = header.classList.contains("figure") ? "descending" : "ascending";
      const order = header.getAttribute("aria-sort") !== first ? first : { ascending: "descending", descending: "ascending" }[first];
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", order);
      const keyed = [...body.rows].map((row) => [keyOf(row.cells[header.cellIndex]), row]);
      keyed.sort(([a], [b]) => ((a > b) - (a < b)) * (order === "ascending" ? 1 : -1));
      body.append(...keyed.map(([, row]) => row));
    });
  }
  byId("filter").addEventListener("input", ({ target }) => {
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(target.value.trim().toLowerCase());
  });
}
