// Unsaved reviews. They stay in this browser, by procedure and reader, until they are saved or discarded.
const keyOf = (id, reader) => `draft ${id} ${reader.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ")}`;
const keys = () => Object.keys(localStorage).filter((key) => key.startsWith("draft "));

export const loadDraft = (id, reader) => JSON.parse(localStorage.getItem(keyOf(id, reader)));
export const keepDraft = (id, reader, draft) => localStorage.setItem(keyOf(id, reader), JSON.stringify(draft));
export const dropDraft = (id, reader) => localStorage.removeItem(keyOf(id, reader));
export const isSameReader = (one, other) => keyOf("", one) === keyOf("", other);

export function forgetDrafts(id) {
  for (const key of keys()) if (key.split(" ")[1] === id) localStorage.removeItem(key);
}

/** The readers who have unsaved work, by procedure. */
export function draftReaders() {
  const found = {};
  for (const [, id, ...name] of keys().map((key) => key.split(" "))) (found[id] ??= []).push(name.join(" "));
  return found;
}
