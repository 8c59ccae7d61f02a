// A draft's segments, exclusions and graded views.
import { $, clock, element, secondsOf } from "./page.js";
import { goTo } from "./player.js";
import { draw } from "./timeline.js";

const fields = $("#form").elements;

export function chooseStretch(from, to) {
  [fields.from.value, fields.to.value] = [clock(from), clock(to)];
  $("#marking").open = true;
  showStretch();
}

export function showStretch() {
  const [from, to] = [secondsOf(fields.from.value), secondsOf(fields.to.value)];
  draw($("#marked"), "chosen", Number.isNaN(to) ? NaN : from, to);
}

/** Add the chosen stretch to `spans`. It takes the place of what it overlaps there. */
export function withStretch(spans, length, label, mes) {
  const [start_s, end_s] = [secondsOf(fields.from.value || "0"), Math.min(secondsOf(fields.to.value), length)];
  if (!(start_s < end_s)) throw new Error(`Drag along the timeline, or type two times from 0:00 to ${clock(length)}.`);
  const rest = spans.flatMap((old) => [
    { ...old, end_s: Math.min(old.end_s, start_s) },
    { ...old, start_s: Math.max(old.start_s, end_s) },
  ]);
  fields.from.value = fields.to.value = "";
  return [...rest.filter((part) => part.start_s < part.end_s), { start_s, end_s, label, mes }].sort((a, b) => a.start_s - b.start_s);
}

export function listMarks(draft, change) {
  const stretch = (span) => `${clock(span.start_s)} to ${clock(span.end_s)}`;
  const texts = {
    segments: (span) => `${span.label}${span.mes === null ? "" : `, MES ${span.mes}`}: ${stretch(span)}`,
    exclusions: (span) => `excluded (${span.label}): ${stretch(span)}`,
    views: (view) => `view at ${clock(view.time_s)}: MES ${view.mes}`,
  };
  const items = Object.entries(texts).flatMap(([kind, text]) =>
    draft[kind].map((mark) => {
      const remove = () => change({ [kind]: draft[kind].filter((other) => other !== mark) });
      return element(
        "li",
        {},
        element("span", { onclick: () => goTo(mark.start_s ?? mark.time_s) }, text(mark)),
        element("button", { type: "button", ariaLabel: `Remove ${text(mark)}`, onclick: remove }, "Remove"),
      );
    }),
  );
  $("#marks").replaceChildren(...items);
}
