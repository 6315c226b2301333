import { byId, el, setBadge, setText } from "./page.js";

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60], ["second", 1]];
const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });

function ago(then, now) {
  const seconds = (Date.parse(now) - Date.parse(then)) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
}

function newRow() {
  const row = el("tr");
  for (const heading of document.querySelectorAll("thead th")) row.insertCell().dataset.label = heading.textContent;
  row.cells[1].append(el("code"), el("p", "error"));
  row.cells[2].append(el("span"));
  return row;
}

export function showShards(status) {
  const body = byId("shards");
  if (body.rows.length !== status.shards.length) body.replaceChildren(...status.shards.map(newRow));
  status.shards.forEach((shard, i) => {
    const [slot, address, state, offset, trip, takeover] = body.rows[i].cells;
    const measured = shard.state !== "down"; // Otherwise its figures are old.
    setText(slot, String(shard.slot));
    setText(address.firstChild, shard.address);
    setText(address.lastChild, shard.error ?? "");
    setBadge(state.firstChild, shard.state, shard.state);
    setText(offset, measured ? `${signed.format(shard.clock_offset_ms)} ms` : "–");
    offset.classList.toggle("error", measured && Math.abs(shard.clock_offset_ms) > status.max_clock_skew_ms / 2);
    setText(trip, measured ? `${shard.round_trip_ms.toFixed(1)} ms` : "–");
    setText(takeover, shard.last_takeover ? ago(shard.last_takeover, status.time) : "–");
    takeover.title = shard.last_takeover ?? "";
  });

  const all = status.shards.length;
  const up = status.shards.filter((shard) => shard.state === "up").length;
  setBadge(byId("health"), up === all ? "up" : up > 0 ? "waiting" : "down", `${up} of ${all} ${all === 1 ? "shard" : "shards"} up`);
}
