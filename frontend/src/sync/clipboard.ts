/** What was lately copied on the page, so that pasting it is not taken for a paste from outside. Only hashes are kept. */
import { Shelf } from "./storage";

export type Origin = "moved" | "agent" | "task" | "page" | "pasted";

interface Copy {
  hash: number;
  origin: Origin;
  session: string;
}

const REMEMBERED = 20;
const PLACES: [string, Origin][] = [
  ['.tahi-stream, .tahi-bubble[data-actor="agent"], .tahi-act', "agent"],
  [".tahi-body[role=tabpanel]", "moved"],
  [".tahi-instruction", "task"],
];

const shelf = new Shelf("clipboard");

/** FNV-1a, without the white space, which clipboards change. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (const letter of text.replace(/\s/g, "")) hash = Math.imul(hash ^ (letter.codePointAt(0) ?? 0), 0x01000193);
  return hash;
}

export function noteCopy(event: ClipboardEvent | DragEvent, session: string): void {
  const node = event.target as Node;
  const element = node instanceof Element ? node : node.parentElement;
  const data = "clipboardData" in event ? event.clipboardData : event.dataTransfer;
  const box = element instanceof HTMLTextAreaElement ? element : undefined;
  const text =
    data?.getData("text/plain") || box?.value.slice(box.selectionStart, box.selectionEnd) || `${getSelection()}`;
  // After a cut the element may have left the page, but the event still knows its path.
  const path = event.composedPath().filter((each) => each instanceof Element);
  const place = box ? undefined : PLACES.find(([selector]) => path.some((each) => each.matches(selector)));
  const copy: Copy = { hash: hashOf(text), origin: place?.[1] ?? "page", session };
  shelf.put("copies", [copy, ...(shelf.get<Copy[]>("copies") ?? [])].slice(0, REMEMBERED));
}

export function originOf(text: string, session: string): Origin | undefined {
  const hash = hashOf(text);
  const copy = shelf.get<Copy[]>("copies")?.find((each) => each.hash === hash);
  return copy && (copy.session === session ? copy.origin : "page");
}
