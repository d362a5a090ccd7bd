// Elements for the tree that the hub makes of a note. Nothing here loads anything.

import { h } from "./dom.js";
import { href } from "./ui.js";

const TAGS = new Set(
  "p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s hr br table thead tbody tr th td".split(" "),
);
const NOTES = "note://memory/";

/** Only a link to the web or to another note is a link. */
function link(target, path, children) {
  const url = URL.parse(target, NOTES + path.split("/").map(encodeURIComponent).join("/"));
  if (["http:", "https:", "mailto:"].includes(url?.protocol)) {
    return h("a", { href: url.href, title: url.href, target: "_blank", rel: "noreferrer" }, children);
  }
  if (url?.href.startsWith(NOTES) && url.pathname.endsWith(".md")) {
    const other = new URLSearchParams(`path=${url.pathname.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("path");
    return h("a", { href: href("note", { path: other }) }, children);
  }
  return h("span", children);
}

export function render(nodes, path) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    const children = render(node.children, path);
    if (node.tag === "a") return link(node.href, path, children);
    return h(TAGS.has(node.tag) ? node.tag : "span", { start: node.start }, children);
  });
}
