// Gets an ID, then places one order, sending it twice. Needs Node.js 18 or later.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const gateway = process.argv[2] ?? "http://127.0.0.1:8080";

// Every try carries the same key, so the write runs at most once.
async function post(path, data, key) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  for (let tries = 1; ; tries++) {
    let reply, text;
    try {
      reply = await fetch(gateway + path, { method: "POST", headers, body: JSON.stringify(data), signal: AbortSignal.timeout(30_000) });
      text = await reply.text();
    } catch (error) {
      if (tries === 5) throw error;
      await sleep(1000);
      continue;
    }
    if (reply.ok) return JSON.parse(text);
    const isProblem = reply.headers.get("Content-Type") === "application/problem+json";
    const code = isProblem && JSON.parse(text).code;
    const again = [429, 503].includes(reply.status) || ["in_progress", "upstream_unreachable"].includes(code);
    if (!again || tries === 5) throw new Error(`${reply.status} ${text}`);
    await sleep(1000 * (Number(reply.headers.get("Retry-After")) || 1));
  }
}

const { id } = await (await fetch(`${gateway}/id`)).json();
console.log(BigInt(id).toString()); // Number(id) would round it.

const key = randomUUID();
console.log(JSON.stringify(await post("/demo/orders", { item: "tea" }, key)));
console.log(JSON.stringify(await post("/demo/orders", { item: "tea" }, key)));
