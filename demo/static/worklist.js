// The Review tab's list of procedures, and who is reading.
import { draftReaders, isSameReader } from "./drafts.js";
import { $, ask, element, poll, sleep } from "./page.js";

const PAGE = 100;
let limit = PAGE;
let [html, current] = [null, null];
let pressed = false; // rows are not replaced under a click

// The name lasts for this tab only, so that the next person at this machine doesn't inherit it.
$("#reader").value = sessionStorage.reader ?? "";
export const reader = () => sessionStorage.reader ?? "";

const list = (search) =>
  ask("GET", "worklist", { reader: reader(), search, limit, unsaved: Object.keys(draftReaders()).slice(0, 200).join() }, undefined, 30_000);

export const refreshWorklist = poll("review", 5000, async () => {
  const name = reader();
  const found = await list($("#search").value);
  while (pressed) await sleep(100);
  if (name !== reader()) return;
  if (found.html !== html) $("#worklist").innerHTML = html = found.html;
  markRows(current);
});

/** Mark the open procedure, and those with unsaved work. */
export function markRows(open) {
  current = open;
  const drafts = draftReaders();
  for (const row of document.querySelectorAll("#worklist .row")) {
    row.ariaCurrent = row.dataset.id === open;
    const others = drafts[row.dataset.id]?.filter((name) => !isSameReader(name, reader())).map((name) => name || "no name");
    const text = !others ? "" : others.length ? `Unsaved: ${others.join(", ")}` : "Unsaved";
    if (($(".unsaved", row)?.textContent ?? "") === text) continue;
    $(".unsaved", row)?.remove();
    if (text) row.append(element("span", { className: "unsaved" }, text));
  }
}

export const nextAfter = async (id) => (await list("")).next.find((each) => each !== id);

$("#worklist").addEventListener("pointerdown", () => (pressed = true));
for (const kind of ["pointerup", "pointercancel", "blur"]) addEventListener(kind, () => setTimeout(() => (pressed = false)));
$("#search").addEventListener("input", refreshWorklist);
$("#worklist").addEventListener("click", ({ target }) => {
  if (target.closest(".row")) location.hash = `review/${target.closest(".row").dataset.id}`;
  if (target.closest(".more")) {
    limit += 4 * PAGE;
    refreshWorklist();
  }
});
