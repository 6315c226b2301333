import { byId, el, setText } from "./page.js";

const SPAN = 60_000;
const HEIGHT = 60;
const number = new Intl.NumberFormat("en");
const rounded = (rate) => number.format(rate < 10 ? Math.round(rate * 10) / 10 : Math.round(rate));

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Fills the card of one of the totals in /status, and returns what updates it.
function chart(name) {
  const now = el("strong", "", "–");
  const total = el("span", "total");
  const peak = el("span");
  const area = svg("polygon", {});
  const line = svg("polyline", {});
  const picture = svg("svg", { viewBox: `0 0 ${SPAN / 100} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  picture.append(area, line);
  byId(name).append(el("p", "now", now, " a second"), picture, el("p", "note", total, peak));

  let samples = [];
  return (status) => {
    const at = performance.now();
    const last = samples.at(-1);
    if (last && status[name] < last.total) samples = []; // The gateway has restarted.
    samples = [...samples.filter((s) => at - s.at <= SPAN + 1000), { at, total: status[name] }];
    setText(total, `${number.format(status[name])} since start`);

    const rates = samples.slice(1).map((s, i) => ({ at: s.at, value: ((s.total - samples[i].total) * 1000) / (s.at - samples[i].at) }));
    const most = Math.max(0, ...rates.map((r) => r.value));
    const x = (r) => (SPAN - (at - r.at)) / 100;
    const points = rates.map((r) => `${x(r)},${HEIGHT - 1 - (r.value / (most || 1)) * (HEIGHT - 4)}`).join(" ");
    line.setAttribute("points", points);
    area.setAttribute("points", points && `${x(rates[0])},${HEIGHT} ${points} ${SPAN / 100},${HEIGHT}`);
    setText(now, points ? rounded(rates.at(-1).value) : "–");
    setText(peak, `60 s peak ${rounded(most)}`);
  };
}

const charts = ["ids", "tokens", "duplicates"].map(chart);

export function showRates(status) {
  setText(byId("duplicates").firstElementChild, status.observe ? "Duplicates seen" : "Duplicates stopped");
  for (const update of charts) update(status);
}
