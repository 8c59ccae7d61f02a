// The Still tab.
import { $, ask, say } from "./page.js";

let file = null;
let asked = 0;

async function grade() {
  if (!file) return;
  const mine = ++asked;
  $("#still").replaceChildren();
  say($("#still-status"), `Grading ${file.name}`);
  try {
    const { html } = await ask("POST", "still", { name: file.name, model: $("#model").value }, file);
    if (mine !== asked) return;
    $("#still").innerHTML = html;
    say($("#still-status"), "");
  } catch (error) {
    if (mine === asked) say($("#still-status"), error.message, true);
  }
}

$("#still-upload input").addEventListener("change", ({ target }) => {
  [file] = target.files;
  target.value = "";
  grade();
});
$("#model").addEventListener("change", grade);
