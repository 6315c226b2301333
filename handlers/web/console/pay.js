import { call, send } from "./api.js";
import { byId, el, onSubmit, presenter } from "./page.js";

const present = presenter(byId("payments"));

async function pay(headers) {
  const reply = await send("demo/orders", { method: "POST", headers });
  const { code, detail } = await reply.json();
  const outcome = code ?? (reply.headers.has("Idempotent-Replayed") ? "replayed" : "ran");
  return { status: reply.status, outcome, detail, id: reply.headers.get("Idempotency-Id") };
}

function tile({ status, outcome, detail }) {
  const node = el("li", outcome === "ran" ? "up" : "", el("strong", "", String(status)), outcome);
  node.title = detail ?? "";
  return node;
}

onSubmit(byId("pay"), () => present(async () => {
  const headers = byId("pay-with").value === "token"
    ? { "Idempotency-Token": (await call("token", { method: "POST" })).token }
    : { "Idempotency-Key": `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}` };
  const results = await Promise.all(Array.from({ length: 5 }, () => pay(headers)));
  const ran = results.filter((result) => result.outcome === "ran");
  const summary = el("p", "summary", `5 requests made ${ran.length} ${ran.length === 1 ? "order" : "orders"}`);
  if (ran[0]?.id) summary.append(": ", el("code", "", ran[0].id));
  if (ran.length === 0 && results[0].detail) summary.append(`: ${results[0].detail}`);
  return [el("ol", "tiles", ...results.map(tile)), summary];
}));
