export const byId = (id) => document.getElementById(id);

// Strings among the children become text, never markup.
export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Leaves unchanged text alone, so that it stays selected and is not read out again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(node, tone, text) {
  node.className = `badge ${tone}`;
  setText(node, text);
}

// Returns a function that shows in output the nodes that work gives, or its
// error. A slow answer never replaces that of a later call.
export function presenter(output) {
  let latest;
  return async (work) => {
    const mine = (latest = work().catch((error) => [el("p", "error", error.message)]));
    const nodes = await mine;
    if (mine === latest) output.replaceChildren(...nodes);
  };
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}
