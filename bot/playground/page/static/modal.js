import { build, byId } from "./dom.js";

const dialog = byId("modal");
const form = dialog.querySelector("form");
let drawn = null;
let shownErrors = "";

export function setUpModal({ submit, close }) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const values = {};
    for (const { name, type } of form.querySelectorAll("[name]")) {
      values[name] = type === "checkbox" ? data.getAll(name) : data.get(name);
    }
    await submit(values);
  });
  dialog.addEventListener("cancel", close);
  byId("modal-close").addEventListener("click", close);
}

export function showModal(view) {
  if (!view) {
    drawn = null;
    dialog.close();
    return;
  }
  // Errors leave the hash as it was, and so what was typed stays.
  if (drawn !== view.hash) {
    drawn = view.hash;
    shownErrors = "";
    byId("modal-title").textContent = view.title;
    byId("modal-problem").textContent = "";
    byId("modal-close").textContent = view.close ?? "Close";
    byId("modal-submit").textContent = view.submit ?? "";
    byId("modal-submit").hidden = !view.submit;
    byId("modal-body").replaceChildren(...view.body.map(build));
    if (!dialog.open) dialog.showModal();
  }
  if (shownErrors !== JSON.stringify(view.errors)) showErrors(view.errors);
}

function showErrors(errors) {
  shownErrors = JSON.stringify(errors);
  const byBlock = new Map(Object.entries(errors));
  form.querySelectorAll("[data-block]").forEach((block, index) => {
    const note = block.querySelector(".error");
    note.id = `error-${index}`;
    note.textContent = byBlock.get(block.dataset.block) ?? "";
    for (const control of block.querySelectorAll("[name]")) {
      control.setAttribute("aria-invalid", byBlock.has(block.dataset.block));
      control.setAttribute("aria-describedby", note.id);
    }
  });
  form.querySelector("[aria-invalid=true]")?.focus();
}
