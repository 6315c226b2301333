import { onFirstClick } from "/defence_button.js";

const CLICKS = 5;
const main = document.querySelector("main");
const again = document.querySelector("#again");
const failure = document.querySelector("#failure");

const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const money = (amount) => amount.toLocaleString("en");
const stateOf = ({ charges }) => ["failed", "once"][charges] ?? "over";

async function call(method, path) {
  const reply = await fetch(path, { method });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}

// checkout opens an order. Its token or key is fixed here, before any click.
async function checkout(defence) {
  const { order } = await call("POST", "/orders");
  const headers = {};
  if (defence.carries === "token") headers["Idempotency-Token"] = (await call("POST", "/token")).token;
  if (defence.carries === "key") headers["Idempotency-Key"] = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return {
    pay: () => fetch(`/orders/${order}/pay/${defence.name}`, { method: "POST", headers }),
    receipt: () => call("GET", `/orders/${order}`),
  };
}

async function describe(reply) {
  if (reply.redirected) return "sent to the receipt (303)";
  if (reply.headers.has("Idempotent-Replayed")) return `replayed (${reply.status})`;
  const body = await reply.json();
  return `${body.result ?? body.code ?? body.detail} (${reply.status})`;
}

// Five clicks alone would flatter the button and wrong the redirect.
const asides = {
  button: {
    label: "Five requests from a script:",
    run: (order) => Promise.all(times(CLICKS, order.pay)),
  },
  redirect: {
    label: "One click and four reloads:",
    async run(order) {
      const { url } = await order.pay();
      await Promise.all(times(CLICKS - 1, () => fetch(url)));
    },
  },
};

class Card {
  replies = [];

  constructor(defence) {
    this.defence = defence;
    this.node = document.querySelector("#card").content.firstElementChild.cloneNode(true);
    this.node.id = defence.name;
    this.write("h2", defence.title);
    this.write(".how", defence.how);
    this.write(".limit", defence.limit ? `Defeated by ${defence.limit}` : "");
    this.write("a", defence.file);
    this.find("a").href = `/${defence.file}`;
    this.drawBar(0);
    if (defence.unavailable) this.show("unavailable", "Not run", "", defence.unavailable);
    else this.show("waiting", "…", "", "");
  }

  find(selector) { return this.node.querySelector(selector); }
  write(selector, text) { this.find(selector).textContent = text; }
  fail(error) { this.show("failed", "Error", "", error.message); }

  show(state, total, verdict, replies) {
    this.node.dataset.state = state;
    this.write(".total", total);
    this.write(".verdict", verdict);
    this.write(".replies", replies);
  }

  drawBar(charges) {
    const cell = (i) => Object.assign(document.createElement("i"), { className: i < charges ? "charge" : "" });
    this.find(".bar").replaceChildren(...times(Math.max(CLICKS, charges), cell));
  }

  async run() {
    const order = await checkout(this.defence);
    const pay = () => {
      this.replies.push(order.pay().then(describe, () => "no reply"));
      this.shown = this.update(order).catch((error) => this.fail(error));
    };
    const button = this.find(".pay");
    if (this.defence.name === "button") onFirstClick(button, pay);
    else button.addEventListener("click", pay);
    button.disabled = false;
    times(CLICKS, () => button.click());
    await this.shown;
    if (asides[this.defence.name]) await this.runAside(asides[this.defence.name]);
  }

  async update(order) {
    const sent = this.replies.length;
    const replies = await Promise.all(this.replies);
    const receipt = await order.receipt();
    if (sent < this.replies.length) return; // A later click will draw the card.
    const tally = [...new Set(replies)].map((text) => `${replies.filter((r) => r === text).length} × ${text}`);
    const verdict = `${receipt.charges} ${receipt.charges === 1 ? "charge" : "charges"}`;
    this.show(stateOf(receipt), money(receipt.total), verdict, tally.sort().join("\n"));
    this.drawBar(receipt.charges);
  }

  async runAside(aside) {
    const order = await checkout(this.defence);
    await aside.run(order);
    const receipt = await order.receipt();
    this.write(".aside span", aside.label);
    this.write(".aside strong", money(receipt.total));
    this.find(".aside").dataset.state = stateOf(receipt);
    this.find(".aside").hidden = false;
  }
}

async function runAll() {
  again.disabled = failure.hidden = true;
  try {
    const { setup, defences } = await call("GET", "/defences");
    document.querySelector("#setup").textContent = setup;
    const cards = defences.map((defence) => new Card(defence));
    main.replaceChildren(...cards.map((card) => card.node));
    // One at a time: a browser opens only six connections to a host, and
    // clicks that wait for one would not race.
    for (const card of cards) {
      if (!card.defence.unavailable) await card.run().catch((error) => card.fail(error));
    }
  } catch (error) {
    failure.textContent = `The shop did not answer: ${error.message}`;
    failure.hidden = false;
  }
  again.disabled = false;
}

again.addEventListener("click", runAll);
runAll();
