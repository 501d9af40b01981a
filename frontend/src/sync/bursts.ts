/** How a text was written, as positions and lengths. The characters stay out: the saved versions have them. */
import type { ChangeSet, Transaction } from "@codemirror/state";
import { type Origin, originOf } from "./clipboard";

type How = Origin | "typed" | "restored" | "merged" | "unknown";

/** As `tahi_nb.core.events.Burst`. Characters are counted as Python counts them. */
type Burst = [began: number, seconds: number, at: number, removed: number, added: number, inputs: number, how: How];

export interface Typing {
  start: string;
  bursts: Burst[];
}

const PAUSE_SECONDS = 2;
/** No key press or IME phrase brings more characters than this. */
const LONGEST_INPUT = 40;
const PAIRS = /[\ud800-\udbff][\udc00-\udfff]/g;

const size = (text: string) => text.length - (text.match(PAIRS)?.length ?? 0);
const tenths = (seconds: number) => Math.round(seconds * 10) / 10;

/** Where the characters of one of the person's own transactions came from. */
export function howMade(transaction: Transaction, session: string): How {
  const is = (...names: string[]) => names.some((name) => transaction.isUserEvent(name));
  let inserted = "";
  transaction.changes.iterChanges((_a, _b, _c, _d, text) => {
    inserted += text;
  });
  if (is("move", "delete.cut", "input.copyline")) return "moved";
  if (is("input.paste", "input.drop")) return originOf(inserted, session) ?? "pasted";
  if (!is("input", "delete")) return "restored";
  return inserted.trim().length > LONGEST_INPUT ? (originOf(inserted, session) ?? "unknown") : "typed";
}

/** A burst for each change to the text `before`, last place first so that the positions hold. */
export function burstsOf(before: string, changes: ChangeSet, how: How): Burst[] {
  const bursts: Burst[] = [];
  changes.iterChanges((from, to, _from, _to, text) => {
    const [at, removed] = [size(before.slice(0, from)), size(before.slice(from, to))];
    bursts.unshift([tenths(Date.now() / 1000), 0, at, removed, size(text.toString()), 1, how]);
  });
  return bursts;
}

/** Add a burst, or lengthen the last if this is more typing at the same place. The first `sent` have left already. */
export function extend(bursts: Burst[], next: Burst, sent: number): void {
  const last = bursts.length > sent ? bursts.at(-1) : undefined;
  const [time, , from, gone, come, , how] = next;
  if (last?.[6] === "typed" && how === "typed") {
    const [began, seconds, at, removed, added, inputs] = last;
    const own = Math.min(from + gone, at + added) - Math.max(from, at);
    if (own >= 0 && time >= began && time - began - seconds < PAUSE_SECONDS) {
      const start = Math.min(at, from);
      bursts.splice(-1, 1, [
        began,
        tenths(time - began),
        start,
        removed + gone - own,
        added - own + come,
        inputs + 1,
        how,
      ]);
      return;
    }
  }
  bursts.push(next);
}
