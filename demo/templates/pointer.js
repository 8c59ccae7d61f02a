// Gradio supplies `element` and `trigger`. A click goes to a time; a drag along the timeline chooses a stretch.
let pressed = null;

const share = (plot, event) => {
  const box = plot.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
};

function highlight(plot, from, to) {
  const cursor = plot.querySelector(".cursor") ?? plot.appendChild(document.createElement("i"));
  cursor.className = "cursor";
  cursor.style.left = `${100 * Math.min(from, to)}%`;
  cursor.style.width = `${100 * Math.abs(to - from)}%`;
}

function go(plot, from, to) {
  highlight(plot, from, to);
  const [start, end] = [from, to].sort((a, b) => a - b).map((at) => +plot.dataset.start + at * plot.dataset.length);
  const video = element.closest("#result") && document.querySelector("#player video");
  if (video) {
    video.currentTime = start;
    video.ontimeupdate = () => highlight(plot, ...Array(2).fill(video.currentTime / plot.dataset.length));
  }
  trigger("select", { start, end });
}

element.addEventListener("pointerdown", (event) => {
  const plot = event.target.closest(".plot");
  if (plot) {
    pressed = { plot, from: share(plot, event), x: event.clientX };
    plot.setPointerCapture(event.pointerId);
  }
});
element.addEventListener("pointermove", (event) => {
  if (pressed) highlight(pressed.plot, pressed.from, share(pressed.plot, event));
});
element.addEventListener("pointerup", (event) => {
  const figure = event.target.closest("[data-time]");
  if (pressed) {
    const dragged = Math.abs(event.clientX - pressed.x) > 4;
    go(pressed.plot, pressed.from, dragged ? share(pressed.plot, event) : pressed.from);
  } else if (figure) {
    const plot = element.querySelector(".plot");
    go(plot, ...Array(2).fill(figure.dataset.time / plot.dataset.length));
  }
  pressed = null;
});
