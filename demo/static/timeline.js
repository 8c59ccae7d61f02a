// A click on a timeline or a frame goes to its time, and a drag along a timeline chooses a stretch.
import { $, element } from "./page.js";

export function draw(within, kind, from, to) {
  const plot = $(".plot", within);
  if (!plot) return;
  const mark = $(`.${kind}`, plot) ?? plot.appendChild(element("i", { className: kind }));
  const percent = (seconds) => 100 * Math.min(seconds / plot.dataset.length, 1);
  mark.hidden = !(from >= 0) || to <= from;
  mark.style.left = `${percent(from)}%`;
  if (to !== undefined) mark.style.width = `${percent(to) - percent(from)}%`;
}

export function followPointer(within, goTo, choose) {
  let pressed = null;
  const timeAt = (event) => {
    const box = $(".plot", within).getBoundingClientRect();
    return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1) * $(".plot", within).dataset.length;
  };
  within.addEventListener("pointerdown", (event) => {
    if (!event.target.closest(".plot")) return;
    pressed = { time: timeAt(event), x: event.clientX };
    within.setPointerCapture(event.pointerId);
    goTo(pressed.time);
  });
  within.addEventListener("pointermove", (event) => {
    if (!pressed || Math.abs(event.clientX - pressed.x) < 5) return;
    goTo(timeAt(event));
    choose?.(...[pressed.time, timeAt(event)].sort((a, b) => a - b));
  });
  within.addEventListener("lostpointercapture", () => (pressed = null));
  within.addEventListener("click", (event) => {
    const figure = event.target.closest("[data-time]");
    if (figure) goTo(Number(figure.dataset.time));
  });
}
