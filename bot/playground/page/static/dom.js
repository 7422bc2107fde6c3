// Elements are made from trees and text nodes. Nothing here parses HTML.

export const byId = (id) => document.getElementById(id);

export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export function build(node) {
  return typeof node === "string" ? node : make(node.tag, node.attributes, ...node.children.map(build));
}

const drawnFrom = new WeakMap();

// Redraws only the items that changed, so that focus and selection survive in the others.
export function showList(list, items, draw) {
  const unused = new Map([...list.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map((item) => {
    const source = JSON.stringify(item);
    const child = unused.get(source) ?? draw(item);
    unused.delete(source);
    drawnFrom.set(child, source);
    return child;
  });
  const hadFocus = list.contains(document.activeElement);
  for (const child of unused.values()) child.remove();
  wanted.forEach((child, index) => {
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
  });
  if (hadFocus && !list.contains(document.activeElement)) {
    list.tabIndex = -1;
    list.focus({ preventScroll: true });
  }
}

// Follows new messages, unless the reader has scrolled up.
export function keepingToEnd(list, change) {
  const scroller = list.closest(".scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}
