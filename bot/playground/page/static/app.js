import { setUpComposer } from "./composer.js";
import { build, byId, keepingToEnd, make, showList } from "./dom.js";
import { avatar, drawMessage } from "./messages.js";
import { setUpModal, showModal } from "./modal.js";

const setup = await (await fetch("/page/setup")).json();
const here = { user: setup.people[0].id, place: setup.channels[0].id, thread: "", ...permalink() };
let screen = null;
let toastTimer = null;

// A place is a channel, "dm" or "home". A user's id stands for their DM with the app.
const channel = () => (["dm", "home"].includes(here.place) ? here.user : here.place);

function permalink() {
  const [, id, seconds, fraction] = location.pathname.match(/^\/archives\/(\w+)\/p(\d+)(\d{6})$/) ?? [];
  if (!id) return {};
  const thread = new URLSearchParams(location.search).get("thread_ts") ?? `${seconds}.${fraction}`;
  const owner = setup.people.find((person) => `D${person.id.slice(1)}` === id);
  return owner ? { user: owner.id, place: "dm", thread } : { place: id, thread };
}

function go(change) {
  if (change.user || change.place) byId("messages").replaceChildren();
  if (change.user) byId("home").replaceChildren();
  if (change.user || change.thread !== here.thread) byId("replies").replaceChildren();
  Object.assign(here, change);

  const open = setup.channels.find(({ id }) => id === here.place);
  byId("title").textContent = open ? `# ${open.name}` : "Errand";
  byId("subtitle").textContent = open?.is_ext_shared
    ? "Shared with another organisation"
    : { dm: "Direct message", home: "App Home" }[here.place];
  byId("home").hidden = here.place !== "home";
  byId("conversation").hidden = here.place === "home";
  byId("thread").hidden = !here.thread;
  for (const button of document.querySelectorAll("[data-place]")) {
    button.setAttribute("aria-current", button.dataset.place === here.place);
  }
  if (here.place === "home") act("home");

  screen?.close();
  const query = new URLSearchParams({ user: here.user, channel: channel(), thread: here.thread });
  screen = new EventSource(`/page/screen?${query}`);
  screen.onmessage = (event) => show(JSON.parse(event.data));
  screen.onerror = () => showConnection(false, "The playground has stopped");
}

function show({ connected, messages, thread, status, home, modal }) {
  showConnection(connected, connected ? "Errand is connected" : "Errand is not connected");
  showList(byId("messages"), messages, (message) => drawMessage(message, { inThread: false }));
  keepingToEnd(byId("replies"), () => {
    showList(byId("replies"), thread, (message) => drawMessage(message, { inThread: true }));
  });
  showList(byId("home"), home ? [home.body] : [], (body) => make("div", { class: "blocks" }, ...body.map(build)));
  announce(byId("status"), status && `Errand ${status}`);
  showModal(modal);
}

function showConnection(connected, words) {
  announce(byId("connection"), words);
  byId("connection").classList.toggle("on", connected);
}

// A screen reader repeats a live region each time that it is written.
function announce(region, words) {
  if (region.textContent !== words) region.textContent = words;
}

async function post(deed, body) {
  const problem = byId(byId("modal").open ? "modal-problem" : "toast");
  try {
    const response = await fetch(`/page/${deed}`, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    return await response.json();
  } catch (error) {
    problem.textContent = error.message;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => problem.replaceChildren(), 8000);
    return null;
  }
}

function act(deed, details = {}) {
  return post(deed, JSON.stringify({ user: here.user, channel: channel(), ...details }));
}

async function say(data, thread = "") {
  const place = here.place;
  for (const [name, value] of Object.entries({ user: here.user, channel: channel(), thread })) data.set(name, value);
  const sent = await post("say", data);
  if (sent?.thread && sent.thread !== here.thread && place === here.place) go({ thread: sent.thread });
  else if (!thread && here.thread && data.get("text").startsWith("/")) go({ thread: "" }); // room for a table
  return sent;
}

function suggest(prompt) {
  const data = new FormData();
  data.set("text", here.place === "dm" || prompt.startsWith("/") ? prompt : `@Errand ${prompt}`);
  say(data);
}

async function press(button) {
  const source = button.closest("[data-source]").dataset.source;
  if (!(await act("click", { source, action: button.dataset.action }))) return;
  for (const thumb of button.closest(".thumbs")?.children ?? []) thumb.setAttribute("aria-pressed", thumb === button);
}

function closeThread() {
  go({ thread: "" });
  byId("say").elements.text.focus();
}

function drawFrame() {
  for (const { id, name } of setup.channels) {
    const hash = make("span", { "aria-hidden": true }, "#");
    byId("channels").append(make("button", { type: "button", "data-place": id }, hash, name));
  }
  for (const { id, name, role } of setup.people) {
    const radio = make("input", { type: "radio", name: "user", value: id });
    radio.checked = id === here.user;
    byId("people").append(make("label", {}, radio, avatar(id, name), name.split(" ")[0], make("small", {}, role)));
  }
  const chip = (prompt) => make("button", { type: "button", "data-prompt": prompt }, prompt);
  for (const [lang, prompts] of Object.entries(setup.suggestions)) {
    byId("suggestions").append(make("div", { lang }, ...prompts.map(chip)));
  }
  byId("suggestions").append(make("div", { class: "commands" }, ...["/errand logs", "/errand stats"].map(chip)));
  byId("model").textContent = setup.model ? `Real model: ${setup.model}` : "Scripted stand-in";
  byId("model-note").textContent = setup.model
    ? "Ask it anything about the shop."
    : "No model is set, so a script follows the suggested prompts. The tools, data, approvals and log are real.";
}

drawFrame();
setUpComposer(byId("say"), "Message", say);
setUpComposer(byId("reply"), "Reply", (data) => say(data, here.thread));
setUpModal({ submit: (values) => act("submit", { values }), close: () => act("close") });

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { place, thread, prompt, action } = button?.dataset ?? {};
  if (place) go({ place, thread: "" });
  if (prompt) suggest(prompt);
  if (action) press(button);
  if (thread) {
    go({ thread });
    byId("reply").elements.text.focus();
  }
});
byId("people").addEventListener("change", ({ target }) => {
  go({ user: target.value, thread: here.place === "dm" ? "" : here.thread });
});
byId("close-thread").addEventListener("click", closeThread);
byId("thread").addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) closeThread();
});
go({});
