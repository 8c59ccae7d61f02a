// What every tab needs: elements, requests, and whether the app still answers.
export const $ = (selector, within = document) => within.querySelector(selector);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const isShown = (tab) => !$(`#tab-${tab}`).hidden;

/** An element whose text stays text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(place, text, bad = false) {
  place.textContent = text;
  place.classList.toggle("bad", bad);
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** From "95", "1:35" or "1:35,5"; NaN for anything else. */
export function secondsOf(text) {
  if (!/^\d+(:\d+){0,2}([.,]\d+)?$/.test(text.trim())) return NaN;
  return text.replace(",", ".").split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

/** The app did not answer, as against an answer that refuses. */
export class Unreachable extends Error {
  message = "The app can't be reached.";
}

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

/** The app's messages may begin with a file's name, which keeps its case. */
export const sentence = (text) => (/^[^:]*\.\w+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

export async function ask(method, path, query = {}, body = undefined, timeoutMs = undefined) {
  const json = body !== undefined && !(body instanceof Blob);
  let response, text;
  try {
    response = await fetch(address(path, query), {
      method,
      headers: { "X-Requested-With": "page", ...(json && { "Content-Type": "application/json" }) },
      body: json ? JSON.stringify(body) : body,
      signal: timeoutMs && AbortSignal.timeout(timeoutMs),
    });
    text = await response.text();
  } catch {
    response = null;
  }
  $("#offline").hidden = Boolean(response) && response.status < 502; // from 502, a proxy answers for it
  if (!$("#offline").hidden) throw new Unreachable();
  if (!response.ok) throw new Error(refusal(text));
  return JSON.parse(text);
}

export function refusal(text) {
  try {
    return sentence(JSON.parse(text).detail);
  } catch {
    return "An unexpected error. The app's console has the details.";
  }
}

/** Run `work` again and again while its tab is shown. The returned function runs it at once. */
export function poll(tab, intervalMs, work) {
  let wake = () => {};
  let due = false;
  (async () => {
    for (;;) {
      due = false;
      if (isShown(tab)) await work().catch((error) => error instanceof Unreachable || console.error(error));
      if (!due) await Promise.race([sleep(intervalMs), new Promise((resolve) => (wake = resolve))]);
    }
  })();
  const now = () => {
    due = true;
    wake();
  };
  addEventListener("tabshown", now);
  return now;
}

/** Downloads are fetched first, so that a refusal is shown and not saved as the file. */
export function handleDownloads(within, status) {
  within.addEventListener("click", async (event) => {
    const link = event.target.closest("a[download]");
    if (!link) return;
    event.preventDefault();
    try {
      const response = await fetch(link.href).catch(() => Promise.reject(new Unreachable()));
      if (!response.ok) throw new Error(refusal(await response.text()));
      const href = URL.createObjectURL(await response.blob());
      element("a", { href, download: link.download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      say(status, error.message, true);
    }
  });
}
