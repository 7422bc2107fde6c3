import { byId } from "./dom.js";

// `send` takes the form's data, and says whether it went.
export function setUpComposer(form, label, send) {
  form.append(byId("composer").content.cloneNode(true));
  const { text, files } = form.elements;
  const listFiles = () => {
    form.querySelector(".attached").textContent = [...files.files].map((file) => file.name).join(", ");
  };
  text.setAttribute("aria-label", label);
  text.placeholder = `${label}…`;

  text.addEventListener("keydown", (event) => {
    // While an input method is composing, Enter only picks a candidate.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.querySelector("[data-tool=mention]").addEventListener("click", () => {
    text.value = `@Errand ${text.value}`;
    text.focus();
  });
  form.querySelector("[data-tool=attach]").addEventListener("click", () => files.click());
  files.addEventListener("change", listFiles);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!text.value.trim() && !files.files.length) return;
    const data = new FormData(form);
    form.reset();
    listFiles();
    if (!(await send(data))) text.value ||= data.get("text");
  });
}
