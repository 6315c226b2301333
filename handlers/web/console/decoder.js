import { call } from "./api.js";
import { byId, el, onSubmit, presenter } from "./page.js";

const input = byId("decode-id");
const scheme = byId("decode-scheme");
const present = presenter(byId("decoded"));

// Draws the 63 bits below the sign. A Number would lose the lowest ten.
function drawBits(parts) {
  const layout = "partition" in parts
    ? [["time", 41], ["partition", 12], ["seq", 10]]
    : [["time", 41], ["worker", 10], ["seq", 12]];
  const bits = [...BigInt(parts.id).toString(2).padStart(63, "0")];
  return el("div", "bits", ...layout.map(([name, width]) => {
    const cells = el("div", "cells", ...bits.splice(0, width).map((bit) => el("span", bit === "1" ? "set" : "", bit)));
    cells.setAttribute("aria-hidden", "true");
    const field = el("div", `field ${name}`, cells, el("p", "note", `${name} · ${width} bits`), el("code", "", String(parts[name])));
    field.style.setProperty("--bits", width);
    return field;
  }));
}

async function decode() {
  const text = input.value.trim();
  // These would make another route of the path.
  if (!text || text.includes("/") || [".", "..", "range"].includes(text)) throw new Error(`"${text}" is not an ID`);
  const query = /^\d{1,19}$/.test(text) ? `?scheme=${scheme.value}` : "";
  const parts = await call(`id/${encodeURIComponent(text)}${query}`);
  if ("seq" in parts) return [drawBits(parts)];
  const listed = Object.entries(parts).filter(([name]) => name !== "id");
  return [el("div", "bits", ...listed.map(([name, value]) => el("div", "", el("p", "note", name), el("code", "", String(value)))))];
}

onSubmit(byId("decode"), () => present(decode));
byId("new-id").addEventListener("click", () => present(async () => {
  input.value = (await call(`id?scheme=${scheme.value}`)).id;
  return decode();
}));
