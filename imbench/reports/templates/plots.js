"use strict";
// plotly reads a little HTML in every label.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const pageRead = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
const drawnPlots = new Map();
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function themeColour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

async function plot(element, traces, layout = {}) {
  await pageRead;
  drawnPlots.set(element, [traces, layout]);
  const [ink, faint, line, card] = ["ink", "faint", "line", "card"].map(themeColour);
  const axis = {gridcolor: line, linecolor: line, zerolinecolor: line, automargin: true, fixedrange: true, title: {standoff: 8}};
  const template = {
    layout: {
      font: {family: "system-ui, sans-serif", size: 12, color: faint},
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: ["accent", "bad", "good", "faint"].map(themeColour),
      margin: {l: 8, r: 8, t: 8, b: 8},
      hoverlabel: {bgcolor: card, bordercolor: line, font: {color: ink}},
      showlegend: false,
      barcornerradius: 3,
      xaxis: axis,
      yaxis: axis,
    },
    data: {bar: [{error_y: {color: ink, thickness: 1, width: 3}, error_x: {color: ink, thickness: 1, width: 3}}]},
  };
  return Plotly.react(element, traces, {...layout, template}, {displayModeBar: false, responsive: true});
}

darkScheme.addEventListener("change", () => drawnPlots.forEach((drawn, element) => plot(element, ...drawn)));
