// Draws the figures that the server wrote into the page. All arithmetic is done there.
const CONFIG = { displayModeBar: false, responsive: true, showSendToCloud: false, typesetMath: false, showTips: false };
const drawn = new WeakMap();
let library;

function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      library = undefined;
      reject(new Error("Plotly did not load"));
    };
    document.head.append(script);
  });
  return library;
}

/** Plotly cannot read CSS variables, so colours are looked up in the current theme as the figure is parsed. */
function parseFigure(json, probe) {
  return JSON.parse(json, (key, value) => {
    if (key === "family") return getComputedStyle(document.body).fontFamily;
    if (!key.endsWith("color") || typeof value !== "string") return value;
    probe.style.color = value;
    return getComputedStyle(probe).color;
  });
}

export async function drawCharts({ force = false } = {}) {
  if (!document.querySelector(".chart")) return;
  const Plotly = await loadPlotly();
  for (const chart of document.querySelectorAll(".chart")) {
    const plot = chart.querySelector(".plot");
    const json = chart.dataset.figure;
    if (!force && (drawn.get(plot) === json || (drawn.has(plot) && plot.matches(":hover")))) continue;
    if (!drawn.has(plot)) plot.addEventListener("pointerleave", () => drawCharts());
    drawn.set(plot, json);
    const { data, layout } = parseFigure(json, plot);
    Plotly.react(plot, data, layout, CONFIG);
  }
}

/** Frees what Plotly holds for the charts inside a node that is leaving the page. */
export function releaseCharts(node) {
  for (const plot of node.querySelectorAll?.(".js-plotly-plot") ?? []) window.Plotly.purge(plot);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts({ force: true }));
