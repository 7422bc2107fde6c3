import { build, make } from "./dom.js";

export function avatar(user, name) {
  if (user === "U0ERRAND") return make("img", { class: "avatar", src: "/static/icon.svg", alt: "" });
  return make("span", { class: "avatar", "data-user": user, "aria-hidden": true }, [...name][0]);
}

export function drawMessage(message, { inThread }) {
  const time = new Date(message.ts * 1000).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
  const attributes = {
    class: message.private ? "message private" : "message",
    "aria-label": message.name,
    "aria-busy": message.streaming,
    "data-source": message.ts,
  };
  const byline = make(
    "div",
    { class: "byline" },
    make("strong", {}, message.name),
    message.app && make("span", { class: "badge" }, "APP"),
    make("time", {}, time),
    message.private && make("span", {}, "· Only visible to you"),
  );
  const body = make("div", { class: "blocks" }, ...message.body.map(build));
  const opener = !inThread && !message.private && threadButton(message);
  return make("article", attributes, avatar(message.user, message.name), make("div", {}, byline, body, opener));
}

function threadButton({ ts, replies }) {
  const label = ["Reply in thread", "1 reply"][replies] ?? `${replies} replies`;
  return make("button", { type: "button", class: replies ? "opener" : "opener quiet", "data-thread": ts }, label);
}
