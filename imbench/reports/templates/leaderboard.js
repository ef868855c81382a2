function sortRows(table, heading) {
  const was = heading.getAttribute("aria-sort");
  const order = was ? (was === "ascending" ? "descending" : "ascending") : heading.dataset.first;
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset);
    if ("name" in a) return sign * a.name.localeCompare(b.name, undefined, {numeric: true});
    // A run with no figure stays last in either order.
    if (!a.value || !b.value) return !a.value - !b.value;
    return sign * (a.value - b.value);
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

for (const heading of document.querySelectorAll(".ranking th[data-first]")) {
  heading.firstElementChild.addEventListener("click", () => sortRows(heading.closest("table"), heading));
}

for (const element of document.querySelectorAll(".speed .plot")) {
  const runs = JSON.parse(element.nextElementSibling.textContent);
  const logs = runs.map((run) => Math.log10(run.time));
  const [least, most] = [Math.min(...logs), Math.max(...logs)];
  const margin = Math.max(0.15, 0.12 * (most - least));
  const colours = ["#3b82d6", "#e07b28", "#2a9d6f", "#c9508f", "#8b6fd6", "#a89020", "#2aa3b5", "#d6534a"];
  const shapes = ["circle", "square", "diamond", "triangle-up", "cross"];
  const traces = runs.map((run, i) => ({
    name: plain(run.name.length > 40 ? `${run.name.slice(0, 39)}…` : run.name),
    x: [run.time],
    y: [run.value],
    mode: "markers",
    marker: {size: 12, color: colours[i % colours.length], symbol: shapes[i % shapes.length]},
    error_y: {array: [run.high - run.value], arrayminus: [run.value - run.low], thickness: 1.5, width: 4, color: colours[i % colours.length]},
    hoverinfo: "text",
    hovertext: `${plain(run.name)}<br>${run.value.toFixed(2)}% in ${run.time.toPrecision(3)} ms<br>${plain(run.device)}`,
  }));
  plot(element, traces, {
    showlegend: true,
    legend: {orientation: "h", y: 1.02, yanchor: "bottom"},
    xaxis: {type: "log", range: [least - margin, most + margin], dtick: most - least > 2 ? 1 : most - least > 0.5 ? "D2" : undefined, minorloglabels: "complete", title: {text: "Median milliseconds a row (log scale)"}},
    yaxis: {title: {text: `${element.dataset.metric}, %`}},
  });
}
