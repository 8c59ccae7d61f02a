// The Review tab: one open procedure and its form. A save goes to the procedure and the reader that the form was opened for.
import { dropDraft, isSameReader, keepDraft, loadDraft } from "./drafts.js";
import { chooseStretch, listMarks, showStretch, withStretch } from "./marks.js";
import { $, Unreachable, ask, handleDownloads, isShown, say, sentence } from "./page.js";
import { closePlayer, goTo, holdView, openPlayer, showTime } from "./player.js";
import { followPointer } from "./timeline.js";
import { markRows, nextAfter, reader, refreshWorklist } from "./worklist.js";

const EMPTY = { mes: null, not_evaluable: false, note: "", extent: "", segments: [], exclusions: [], views: [] };
const [form, status] = [$("#form"), $("#review-status")];
const fields = form.elements;
let open = null; // id, reader, title, length, the saved review and the draft
let wanted = null; // the id that is open, or being opened
let opening = Promise.resolve();
let [opened, previewed] = [0, 0];
let heldView = null;

const isUnsaved = () => JSON.stringify(open.draft) !== JSON.stringify(open.saved);

function close(text, bad = false) {
  open = null;
  closePlayer();
  $("#case").hidden = $("#case-result").hidden = form.hidden = true;
  for (const part of ["#marked", "#case-result", "#review-files"]) $(part).replaceChildren();
  $("#nothing-open").hidden = false;
  say($("#nothing-open"), text, bad);
}

const show = (id) => (opening = load(id));

async function load(id) {
  const [mine, name, isNew] = [++opened, reader(), open?.id !== id];
  sessionStorage.procedure = wanted = id;
  if (isNew) close("Opening");
  markRows(id);
  try {
    const found = await ask("GET", `procedures/${id}`, { reader: name });
    if (mine !== opened) return;
    open = { id, reader: name, title: found.title, length: found.duration_s, saved: found.saved };
    open.draft = loadDraft(id, name) ?? found.saved;
    $("#case-title").textContent = found.title;
    $("#case-result").innerHTML = found.summary + found.details;
    $("#review-files").innerHTML = found.downloads;
    $("#save").textContent = name ? `Save as ${name.length > 10 ? `${name.slice(0, 9)}…` : name}` : "Save";
    $("#nothing-open").hidden = true;
    $("#case").hidden = $("#case-result").hidden = form.hidden = false;
    if (isNew) {
      form.reset();
      say(status, "");
      openPlayer(id, open.length);
      $("#case").scrollIntoView({ block: "nearest" });
    }
    fill();
    await preview();
  } catch (error) {
    if (mine !== opened) return;
    close(error.message, true);
    wanted = null;
    if (error instanceof Unreachable) setTimeout(() => mine === opened && show(id), 1000);
  }
}

function fill() {
  const { draft } = open;
  const grade = draft.not_evaluable ? "ne" : String(draft.mes);
  fields.grade.forEach((choice) => (choice.checked = choice.value === grade));
  for (const name of ["note", "extent"]) if (fields[name].value !== draft[name]) fields[name].value = draft[name];
  listMarks(draft, change);
  $("#unsaved").hidden = $("#discard").hidden = $("#save-first").hidden = !isUnsaved();
  $("#review-files").hidden = isUnsaved();
  $("#save-first").hidden ||= !$("#review-files a");
  markRows(open.id);
}

function change(changes) {
  open.draft = { ...open.draft, ...changes };
  if (isUnsaved()) keepDraft(open.id, open.reader, open.draft);
  else dropDraft(open.id, open.reader);
  say(status, "");
  fill();
  if (Object.keys(changes).join() !== "note") preview();
}

async function preview() {
  const [mine, own] = [++previewed, open];
  const isCurrent = () => mine === previewed && own === open;
  try {
    const found = await ask("POST", `procedures/${own.id}/preview`, { reader: own.reader }, own.draft);
    if (!isCurrent()) return;
    $("#marked").innerHTML = found.html;
    showTime();
    showStretch();
    if (found.problem) say(status, sentence(found.problem), true);
  } catch (error) {
    if (error instanceof Unreachable) setTimeout(() => isCurrent() && preview(), 1000);
    else if (isCurrent()) say(status, error.message, true);
  }
}

function complain(text) {
  say(status, text, true);
  status.scrollIntoView({ block: "nearest" });
}

async function save(andNext) {
  const id = open.id;
  await opening; // the click may have ended the typing of a name
  if (open?.id !== id) return;
  const { reader: name, draft, title } = open;
  if (!name) {
    $("#reader").focus();
    return complain("Enter your name first.");
  }
  say(status, "Saving");
  $("#save").disabled = $("#save-next").disabled = true;
  try {
    const troubles = await ask("POST", `procedures/${id}/reviews`, { reader: name }, draft);
    if (JSON.stringify(loadDraft(id, name)) === JSON.stringify(draft)) dropDraft(id, name);
    const goesOn = andNext && !troubles.length;
    const next = goesOn ? await nextAfter(id).catch(() => null) : null;
    if (open?.id === id) {
      if (next && isShown("review")) history.pushState(null, "", `#review/${next}`);
      await show(next ?? id);
    }
    const rest = goesOn && next === undefined ? ["Nothing else needs you."] : troubles;
    say(status, [`Saved ${title} as ${name}.`, ...rest].join(" "), troubles.length > 0);
  } catch (error) {
    const unsure = error instanceof Unreachable;
    complain(unsure ? "The app did not confirm the save. Your work is kept here; save again." : `Not saved. ${error.message}`);
  }
  $("#save").disabled = $("#save-next").disabled = false;
  refreshWorklist();
}

function addStretch(kind, label, mes) {
  try {
    change({ [kind]: withStretch(open.draft[kind], open.length, label, mes) });
    $("#marks").scrollIntoView({ block: "nearest" });
  } catch (error) {
    complain(error.message);
  }
}

$("#reader").addEventListener("change", ({ target }) => {
  const [before, name] = [reader(), target.value.trim()];
  sessionStorage.reader = name;
  // Work that was begun without a name is this reader's. Another's stays theirs, unless they only mistyped their name.
  if (open && isUnsaved() && !isSameReader(before, name) && name && !loadDraft(open.id, name)) {
    if (!before || confirm(`Move the unsaved work of ${before} to ${name}? Otherwise it is kept for ${before}.`)) {
      keepDraft(open.id, name, open.draft);
      dropDraft(open.id, before);
    }
  }
  say(status, "");
  refreshWorklist();
  if (open) { // until the app says what this reader has saved and may see, nothing of the last reader's is theirs
    Object.assign(open, { reader: name, saved: EMPTY, draft: loadDraft(open.id, name) ?? EMPTY });
    for (const part of ["#case-result", "#review-files"]) $(part).replaceChildren();
    fill();
  }
  if (wanted) show(wanted);
});

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target: { name, value } }) => {
  if (name === "grade") change({ mes: value === "ne" ? null : Number(value), not_evaluable: value === "ne" });
  if (name === "note" || name === "extent") change({ [name]: value });
  if (name === "from" || name === "to") showStretch();
});
$("#save").addEventListener("click", () => save(false));
$("#save-next").addEventListener("click", (event) => event.detail > 1 || save(true));
$("#discard").addEventListener("click", () => confirm("Discard your unsaved changes to this review?") && change(open.saved));
$("#mark").addEventListener("click", () =>
  addStretch("segments", fields.segment.value, fields.segmentGrade.value === "" ? null : Number(fields.segmentGrade.value)));
$("#exclude").addEventListener("click", () => addStretch("exclusions", fields.reason.value.trim() || "no reason given", null));
$("#label-view").addEventListener("click", async () => {
  heldView = await holdView();
  if (heldView === null) complain("No readable frame was kept at this time.");
});
$("#view-grades").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  const views = [...open.draft.views.filter((view) => view.time_s !== heldView), { time_s: heldView, mes: Number(target.value) }];
  change({ views: views.sort((a, b) => a.time_s - b.time_s) });
  goTo(heldView);
});
$("#reopen input")?.addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  try {
    location.hash = `review/${(await ask("POST", "uploads", { name: file.name, kind: "results" }, file)).procedure}`;
    refreshWorklist();
  } catch (error) {
    say(open ? status : $("#nothing-open"), error.message, true);
  }
});
followPointer($("#marked"), goTo, chooseStretch);
followPointer($("#case-result"), (seconds) => {
  goTo(seconds);
  $("#viewer").scrollIntoView({ block: "nearest" });
});
handleDownloads($("#review-files"), status);

// Another tab of this browser has changed the same reader's draft, or saved it.
addEventListener("storage", () => {
  if (open && JSON.stringify(loadDraft(open.id, open.reader) ?? open.saved) !== JSON.stringify(open.draft)) show(open.id);
});
addEventListener("tabshown", ({ detail: { tab, id } }) => {
  const target = id ?? sessionStorage.procedure;
  if (tab === "review" && /^[0-9a-f]+$/.test(target ?? "")) show(target);
});
