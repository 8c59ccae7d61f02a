// The review's player: the recording where the app has it, and until then or otherwise the pictures that were kept.
import { $, Unreachable, address, ask, clock, sentence, sleep } from "./page.js";
import { draw } from "./timeline.js";

const [video, kept] = [$("#player"), $("#kept")];
let open = null; // id, length, time, and whether the recording plays
let fetching = null;
let stepping = null;

export function closePlayer() {
  if (open && !open.plays) ask("DELETE", `procedures/${open.id}/player`).catch(() => {});
  open = null;
  stopStepping();
  video.removeAttribute("src");
  video.load();
  video.hidden = kept.hidden = $("#no-picture").hidden = $("#view-grades").hidden = true;
}

export async function openPlayer(id, length) {
  const own = (open = { id, length, time: 0, plays: false });
  $("#play-stills").hidden = false;
  $("#player-note").textContent = "";
  goTo(0);
  while (own === open) {
    const found = await ask("GET", `procedures/${id}/player`).catch((error) =>
      ({ state: error instanceof Unreachable ? "preparing" : "none", text: error.message }));
    if (own !== open) return;
    if (found.state === "ready") return void (video.src = address(`procedures/${id}/video`));
    useStills(found.text);
    if (found.state === "none") return;
    await sleep(500);
  }
}

function useStills(why) {
  $("#player-note").textContent = `One picture a second. ${sentence(why)}`;
  $("#play-stills").hidden = false;
  video.hidden = true;
  if (open.plays) {
    open.plays = false;
    goTo(open.time);
  }
}

export function goTo(seconds) {
  if (!open) return;
  open.time = Math.min(Math.max(seconds, 0), open.length);
  $("#view-grades").hidden = true;
  showTime();
  if (open.plays) {
    kept.hidden = $("#no-picture").hidden = true;
    video.currentTime = open.time;
  } else {
    followWithStills();
  }
}

export function showTime() {
  if (!open) return;
  $("#time").textContent = clock(open.time);
  draw($("#marked"), "cursor", open.time);
}

async function showKept() {
  const [own, time] = [open, open.time];
  const found = await ask("GET", `procedures/${own.id}/picture`, { time_s: time }).catch(() => null);
  if (own !== open) return null;
  if (found) kept.src = found.picture;
  kept.hidden = !found;
  $("#no-picture").hidden = Boolean(found) || own.plays;
  return found;
}

/** One request at a time, however fast the pointer moves. */
function followWithStills() {
  fetching ??= (async () => {
    for (let own, time; open && !open.plays && (own !== open || time !== open.time); await showKept()) {
      [own, time] = [open, open.time];
    }
    if (open?.plays) kept.hidden = true;
  })().finally(() => (fetching = null));
}

/** Stop on the nearest kept picture, since that is the one that a view's grade is exported with. Returns its time. */
export async function holdView() {
  video.pause();
  stopStepping();
  await fetching;
  const found = open && (await showKept());
  if (!found) return null;
  video.currentTime = open.time = found.time_s;
  showTime();
  $("#view-grades").hidden = false;
  return found.time_s;
}

function stopStepping() {
  clearInterval(stepping);
  stepping = null;
  $("#play-stills").textContent = "Play";
}

$("#play-stills").addEventListener("click", () => {
  if (stepping) return stopStepping();
  if (open.time >= open.length) goTo(0);
  $("#play-stills").textContent = "Pause";
  stepping = setInterval(() => (open.time < open.length ? goTo(open.time + 1) : stopStepping()), 500);
});
$("#back").addEventListener("click", () => goTo(open.time - 1));
$("#forward").addEventListener("click", () => goTo(open.time + 1));
video.addEventListener("loadeddata", () => {
  if (!open) return;
  stopStepping();
  open.plays = $("#play-stills").hidden = true;
  video.hidden = false;
  $("#player-note").textContent = "";
  if ($("#view-grades").hidden) goTo(open.time);
});
video.addEventListener("error", () => open && useStills("the browser can't play the recording; reload to try again"));
video.addEventListener("play", () => (kept.hidden = $("#view-grades").hidden = true));
video.addEventListener("timeupdate", () => {
  if (!open?.plays) return;
  open.time = video.currentTime;
  showTime();
});
