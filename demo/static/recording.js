// The Recording tab. The list is the app's; only a file that is still on its way is the page's own.
import { forgetDrafts } from "./drafts.js";
import { $, Unreachable, address, ask, element, handleDownloads, poll, refusal, say, sentence } from "./page.js";
import { draw, followPointer } from "./timeline.js";

const video = $("#annotated");
const rows = new Map(); // elements by id, kept so that a refresh never takes a button from under a click
let [transfers, uploads] = [[], []];
let chosen = sessionStorage.upload;
let shown = null; // what the result was drawn from
let sending = Promise.resolve();
let [made, changes] = [0, 0];

const refresh = poll("recording", 500, async () => {
  const before = changes;
  const listed = await ask("GET", "uploads", {}, undefined, 10_000);
  if (before !== changes) return;
  uploads = listed;
  render();
});

function choose(id) {
  sessionStorage.upload = chosen = id;
  render();
  rows.get(id)?.scrollIntoView({ block: "nearest" });
}

function render() {
  const all = [...transfers, ...uploads];
  const current = all.find((each) => each.id === chosen) ?? all[0];
  for (const [id, row] of rows) if (!all.some((each) => each.id === id) && rows.delete(id)) row.remove();
  all.forEach((upload, place) => {
    const row = rows.get(upload.id) ?? newRow(upload);
    if ($("#uploads").children[place] !== row) $("#uploads").insertBefore(row, $("#uploads").children[place] ?? null);
    row.ariaCurrent = upload === current;
    $("small", row).textContent = textOf(upload);
    Object.assign($("progress", row), { hidden: upload.share === null, value: upload.share ?? 0 });
    $(".act", row).textContent = upload.share === null ? "Delete" : "Cancel";
    $(".act", row).onclick = () => act(upload).catch((error) => say($("#status"), error.message, true));
  });
  $("#welcome").hidden = Boolean(current);
  $("#chosen").hidden = !current;
  showResult(current);
}

const textOf = (upload) => sentence(upload.text) + (upload.share ? `: ${Math.round(100 * upload.share)}%` : "");

function newRow({ id, name }) {
  const label = element("button", { className: "choose", onclick: () => choose(id) }, element("b", {}, name), element("small"));
  rows.set(id, element("div", { className: "row" }, label, element("button", { className: "act" }), element("progress")));
  return rows.get(id);
}

async function showResult(upload) {
  const state = upload && `${upload.id} ${textOf(upload)}`;
  if ($("#status").dataset.state !== state) {
    $("#status").dataset.state = state;
    say($("#status"), !upload || upload.text === "Done" ? "" : textOf(upload), upload?.state === "failed");
  }
  const version = JSON.stringify([upload?.id, upload?.procedure, upload?.procedure && upload.state, upload?.reviews]);
  if (version === shown) return;
  if (JSON.parse(shown)?.[0] !== upload?.id || !upload?.procedure) { // a name never stands beside another's grade
    $("#upload-name").textContent = upload?.name ?? "";
    $("#result").replaceChildren();
    video.hidden = true;
    video.removeAttribute("src");
    video.load();
  }
  shown = version;
  Object.assign($("#to-review"), { hidden: !upload?.procedure, href: `#review/${upload?.procedure}` });
  if (!upload?.procedure) return;
  try {
    const found = await ask("GET", `procedures/${upload.procedure}`);
    if (shown !== version) return;
    $("#result").innerHTML = `${found.summary}<p class="downloads">Download: ${found.downloads}</p>
      <h2>Severity over time <small>Click to go there.</small></h2>${found.timeline}${found.details}`;
    if (found.video && video.hidden) Object.assign(video, { src: found.video, hidden: false });
  } catch (error) {
    if (shown !== version) return;
    if (error instanceof Unreachable) shown = JSON.stringify([upload.id]);
    else say($("#status"), error.message, true);
  }
}

async function act(upload) {
  if (transfers.includes(upload)) {
    if (upload.share === null) transfers = transfers.filter((each) => each !== upload);
    else if (upload.request) upload.request.abort();
    else end(upload, "cancelled", "Cancelled before the upload began.");
  } else if (upload.share !== null) {
    await ask("POST", `uploads/${upload.id}/cancel`);
  } else if (confirm(`Delete ${upload.name}, with its results and reviews? This can't be undone.`)) {
    (await ask("DELETE", `uploads/${upload.id}`)).forEach(forgetDrafts);
    uploads = uploads.filter((each) => each.id !== upload.id);
    changes++;
  }
  render();
  refresh();
}

function end(transfer, state, text) {
  Object.assign(transfer, { state, text, share: null });
  render();
}

function add(name, file, kind) {
  const transfer = { id: `transfer-${made++}`, name, state: "waiting", text: "Waiting to upload", share: 0 };
  const query = { name, kind, model: $("#model").value };
  const limit = Number(document.body.dataset.limitMb);
  transfers.unshift(transfer);
  choose(transfer.id);
  if (file?.size > limit * 1e6) end(transfer, "failed", `${name}: larger than the limit of ${limit} MB`);
  sending = sending.then(() => transfer.state === "waiting" && send(transfer, file, query));
}

function send(transfer, file, query) {
  const request = new XMLHttpRequest();
  Object.assign(transfer, { request, state: "uploading", text: "Uploading" });
  request.upload.onprogress = (event) => {
    transfer.share = event.loaded / event.total;
    render();
  };
  request.onabort = () => end(transfer, "cancelled", "Cancelled during the upload.");
  request.onerror = () => end(transfer, "failed", "The upload was cut off. Add the file again.");
  request.onload = () => {
    if (request.status !== 200) return end(transfer, "failed", refusal(request.responseText));
    const { id } = JSON.parse(request.responseText);
    transfers = transfers.filter((each) => each !== transfer);
    if (!uploads.some((each) => each.id === id)) uploads.unshift({ id, name: transfer.name, text: "Uploaded", share: 0 });
    changes++;
    choose(chosen === transfer.id ? id : chosen);
    refresh();
  };
  request.open("POST", address("uploads", query));
  request.setRequestHeader("X-Requested-With", "page");
  request.send(file);
  render();
  return new Promise((resolve) => (request.onloadend = resolve));
}

$("#upload input").addEventListener("change", ({ target }) => {
  for (const file of target.files) add(file.name, file, /\.zip$/i.test(file.name) ? "results" : "recording");
  target.value = "";
});
$("#sample").addEventListener("click", () => add("synthetic-sample.mp4", null, "sample"));
addEventListener("beforeunload", (event) => transfers.some((each) => each.share !== null) && event.preventDefault());
handleDownloads($("#result"), $("#status"));
video.addEventListener("timeupdate", () => draw($("#result"), "cursor", video.currentTime));
followPointer($("#result"), (seconds) => {
  video.currentTime = seconds;
  video.scrollIntoView({ block: "nearest" });
  draw($("#result"), "cursor", seconds);
});
