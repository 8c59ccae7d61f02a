// Send this browser's camera to the app, which grades it as one more live source.
import { Unreachable, ask, element, sleep } from "./page.js";

const LONGEST_SIDE = 1280;
let stream = null;

export const isSending = () => stream !== null;

/** Without a model, it joins the procedure that this tab began before it was reloaded. */
export async function startCamera(model, onLost) {
  if (!navigator.mediaDevices) throw new Error("A browser gives its camera only to localhost, or over HTTPS.");
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: LONGEST_SIDE } } });
    const video = element("video", { srcObject: stream, muted: true, playsInline: true });
    await video.play();
    if (model !== null) await ask("POST", "camera/start", { model });
    sessionStorage.camera = "on";
    const own = stream;
    send(video, own).catch((error) => {
      if (stream !== own) return;
      release();
      onLost(error);
    });
  } catch (error) {
    release();
    throw error instanceof DOMException ? new Error(`The camera can't be opened: ${error.message}.`) : error;
  }
}

export function stopCamera() {
  release();
  return ask("POST", "camera/stop");
}

function release() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
  delete sessionStorage.camera;
}

async function send(video, own) {
  const canvas = element("canvas");
  while (stream === own) {
    if (!own.active) throw new Error("The camera was disconnected.");
    const scale = Math.min(LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight), 1);
    Object.assign(canvas, { width: video.videoWidth * scale, height: video.videoHeight * scale });
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    try {
      await ask("POST", "camera/frame", {}, { picture: canvas.toDataURL("image/jpeg", 0.92).split(",")[1] }, 5000);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      await sleep(300);
    }
  }
}
