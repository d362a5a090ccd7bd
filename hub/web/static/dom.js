// Elements from plain values. A string only ever becomes a text node or an attribute's value.

const SHAPES = new Set(["svg", "path", "rect", "line", "title"]);

/** `h("p.muted", {title: "x"}, "text", child)`. Null and false children are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" ").trim());
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) element[key] = value;
      else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
    }
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** Make `parent` hold these children. What is already there stays, and with it focus, selection and typed text. */
export function show(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child);
    const old = spare.get(keyOf(fresh))?.shift();
    return old && old !== fresh ? update(old, fresh) : fresh;
  });
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const handler of ["onclick", "oninput", "onsubmit", "onkeydown"]) old[handler] = fresh[handler];
  show(old, [...fresh.childNodes]);
  return old;
}
