// The tabs, which the address remembers: #live, or #review/ID.
import { $ } from "./page.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const names = tabs.map((tab) => tab.hash.slice(1));

function showTab() {
  const [name, id] = location.hash.slice(1).split("/");
  const shown = names.includes(name) ? name : names[0];
  names.forEach((each, place) => {
    $(`#tab-${each}`).hidden = each !== shown;
    tabs[place].ariaSelected = each === shown;
  });
  document.querySelectorAll("main[hidden] video").forEach((video) => video.pause());
  dispatchEvent(new CustomEvent("tabshown", { detail: { tab: shown, id } }));
}

const model = $("#model");
if (model) {
  const showCaution = () => {
    $("#caution").textContent = model.selectedOptions[0].dataset.caution;
    $("#caution").hidden = !$("#caution").textContent;
    sessionStorage.model = model.value;
  };
  if ([...model.options].some((option) => option.value === sessionStorage.model)) model.value = sessionStorage.model;
  model.addEventListener("change", showCaution);
  showCaution();
}

// A file that misses its drop zone would replace the page.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => event.target.type === "file" || event.preventDefault());
}

await Promise.all(names.map((name) => import(`./${name}.js`)));
addEventListener("hashchange", showTab);
showTab();
document.body.dataset.ready = "";
