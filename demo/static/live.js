// The Live tab. A grade stays up only while the app keeps confirming it.
import { isSending, startCamera, stopCamera } from "./camera.js";
import { $, Unreachable, ask, poll, say } from "./page.js";

const FRESH_MS = 1500; // from when an answer was asked for, so a slow one is not taken for new
const CAMERA = ":camera";
const source = $("#source");
let confirmed = null;

function blank(text) {
  const board = $("#blank").content.cloneNode(true);
  $(".name", board).textContent = source.selectedOptions[0].textContent;
  $("b", board).textContent = text;
  $("#board").replaceChildren(board);
  $("#end").disabled = true;
  confirmed = null;
}

function expire() {
  if (confirmed !== null && Math.abs(Date.now() - confirmed) > FRESH_MS) blank("No connection to the app");
}

function showButtons({ running, under_way }) {
  const camera = source.value === CAMERA;
  $("#end").hidden = camera || !running;
  $("#end").disabled = !under_way;
  $("#again").hidden = camera || running;
  $("#camera-start").hidden = !camera || running;
  $("#camera-stop").hidden = !(camera && running) && !isSending();
}

const refresh = poll("live", 200, async () => {
  const [asked, key] = [Date.now(), source.value];
  try {
    const board = await ask("GET", "live", { source: key }, undefined, 5000);
    if (key !== source.value) return;
    showButtons(board);
    if (Date.now() - asked > FRESH_MS) return blank("No connection to the app");
    $("#board").innerHTML = board.html;
    confirmed = asked;
  } catch (error) {
    if (key === source.value) blank(error instanceof Unreachable ? "No connection to the app" : error.message);
  }
});

function report(text, procedure = null, bad = false) {
  say($("#live-status"), text, bad);
  Object.assign($("#live-review"), { hidden: !procedure, href: `#review/${procedure}` });
}

function onClick(button, work) {
  let busy = false;
  button.addEventListener("click", async (event) => {
    if (busy || event.detail > 1) return; // a double click would end the next procedure too
    busy = true;
    report("");
    try {
      const ended = await work();
      if (ended) report(ended.message, ended.procedure);
    } catch (error) {
      report(error.message, null, true);
    }
    busy = false;
    refresh();
  });
}

const onCameraLost = (error) => report(error.message, null, true);
onClick($("#end"), () => ask("POST", "live/end", { source: source.value }));
onClick($("#again"), () => ask("POST", "live/start", { source: source.value }));
onClick($("#camera-start"), () => startCamera($("#model").value, onCameraLost));
onClick($("#camera-stop"), stopCamera);

if ([...source.options].some((option) => option.value === sessionStorage.source)) source.value = sessionStorage.source;
source.addEventListener("change", () => {
  sessionStorage.source = source.value;
  for (const button of ["#end", "#again", "#camera-start"]) $(button).hidden = true;
  report("");
  blank("Connecting");
  refresh();
});
addEventListener("tabshown", () => blank("Connecting"));
document.addEventListener("visibilitychange", expire);
setInterval(expire, 100);
if (sessionStorage.camera) startCamera(null, onCameraLost).catch(onCameraLost); // after a reload
