/**
 * One file's text between the editor and the log. The editor is never reset: what others wrote arrives as changes,
 * mapped round the person's own, and only when everything they typed is accounted for.
 */
import { presentableDiff } from "@codemirror/merge";
import { Annotation, ChangeSet, type EditorState, Transaction } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import type { Deliverable } from "../types";
import { burstsOf, extend, howMade, type Typing } from "./bursts";
import { type Action, type Answer, type Flight, type Link, now, type Source } from "./link";
import { newKey } from "./storage";

const PAUSE = 800;
const LONGEST_WAIT = 8000;

const fromLog = Annotation.define<boolean>();

interface Kept {
  base: string;
  text: string;
  time: number;
  sent?: Action;
  conflict: boolean;
  typing?: Typing;
}

interface Saved {
  id: string;
  text: string;
  kept_beside: boolean;
}

export function changesBetween(a: string, b: string): ChangeSet {
  const changes = presentableDiff(a, b, { scanLimit: 4000, timeout: 200 });
  const specs = changes.map(({ fromA, toA, fromB, toB }) => ({ from: fromA, to: toA, insert: b.slice(fromB, toB) }));
  return ChangeSet.of(specs, a.length, "\n");
}

export class Draft implements Source {
  readonly editor: EditorView;
  /** The log holds this text beside another version, and the person has to choose. */
  conflict = false;
  error = "";
  onUpdate = () => {};

  private base: string;
  private sent?: Action;
  /** What leads from a version to the editor's text. */
  private typing?: Typing;
  private dirtySince?: number;
  private typedAt = 0;
  private readonly slot: string;

  constructor(
    private readonly link: Link,
    private file: Deliverable,
    makeState: (text: string, listen: (update: ViewUpdate) => void) => EditorState,
  ) {
    const start = `draft:${encodeURIComponent(file.name)}:`;
    this.slot = start + newKey();
    const left = link.shelf.list<Kept>(start);
    const [slot, kept] = left.pop() ?? [];
    this.base = kept?.base ?? file.head;
    this.editor = new EditorView({ state: makeState(kept?.text ?? file.text, this.listen) });
    this.typing = kept ? kept.typing : { start: file.head, bursts: [] };
    if (slot && kept) {
      this.sent = kept.sent;
      this.conflict = kept.conflict;
      this.dirtySince = kept.text === kept.sent?.args.text ? undefined : kept.time;
      if (this.keep()) link.shelf.drop(slot);
    }
    // Other tabs left unsent text too. The log merges it or keeps it beside.
    for (const [name, { text, base, typing }] of left) {
      link.act("edit", { file: file.name, text, base, typing });
      link.shelf.drop(name);
    }
    link.sources.add(this);
  }

  get text(): string {
    return this.editor.state.doc.toString();
  }

  get unsaved(): boolean {
    return this.dirtySince !== undefined || this.sent !== undefined;
  }

  get blocked(): boolean {
    return this.conflict || this.error !== "";
  }

  destroy(): void {
    this.link.sources.delete(this);
    this.editor.destroy();
  }

  /** Take in the log's latest version, unless that could touch something typed here. */
  follow(file: Deliverable): void {
    this.file = file;
    const behind = !file.versions.some((version) => version.id === this.base);
    if (this.unsaved || this.conflict || behind || file.head === this.base) return;
    this.base = file.head;
    this.apply(changesBetween(this.text, file.text));
    this.typing = { start: file.head, bursts: [] };
  }

  /** Save without waiting for a pause in the typing. */
  flush(): void {
    this.typedAt = 0;
    this.link.pump();
  }

  retry(): void {
    this.error = "";
    this.flush();
    this.link.onChange();
  }

  /** End a conflict. Whichever text is not chosen stays among the versions. */
  resolve(keepMine: boolean): void {
    this.conflict = false;
    if (keepMine) {
      this.base = this.file.head;
      this.dirtySince = now();
    }
    this.keep();
    this.follow(this.file);
    this.retry();
  }

  take(before: number): Flight | undefined {
    if (!this.sent) {
      if (this.dirtySince === undefined || this.error) return undefined;
      const time = Date.now();
      const due = this.dirtySince < before || time - this.typedAt > PAUSE || time - this.dirtySince > LONGEST_WAIT;
      if (!due) return undefined;
      const typing = structuredClone(this.typing);
      this.sent = this.link.action("edit", { file: this.file.name, text: this.text, base: this.base, typing });
      this.dirtySince = undefined;
      this.keep();
    }
    const action = this.sent;
    return { action, land: (answer) => this.land(action, answer) };
  }

  private land(action: Action, { result, error }: Answer): void {
    const since = this.typing?.bursts.slice(this.burstsSent);
    this.sent = undefined;
    if (error) {
      this.error = error;
      this.dirtySince ??= action.time;
    } else {
      const saved = result as Saved;
      const sent = action.args.text as string;
      this.conflict = saved.kept_beside;
      // What was typed meanwhile was typed on the text as sent, so the record first steps back to that.
      const back = saved.text === sent ? [] : burstsOf(saved.text, changesBetween(saved.text, sent), "merged");
      this.typing = since && { start: saved.id, bursts: [...back, ...since] };
      if (!saved.kept_beside) {
        this.base = saved.id;
        if (saved.text !== sent) this.apply(changesBetween(sent, saved.text).map(changesBetween(sent, this.text)));
      }
      if (this.dirtySince === undefined) this.typing = { start: saved.id, bursts: [] };
    }
    if (this.blocked) this.link.halt();
    this.keep();
    this.follow(this.file);
  }

  private get burstsSent(): number {
    return (this.sent?.args.typing as Typing | undefined)?.bursts.length ?? 0;
  }

  private record(transaction: Transaction): void {
    if (!this.typing || !transaction.docChanged) return;
    const how = transaction.annotation(fromLog) ? "merged" : howMade(transaction, this.link.scope);
    for (const burst of burstsOf(transaction.startState.doc.toString(), transaction.changes, how)) {
      extend(this.typing.bursts, burst, this.burstsSent);
    }
  }

  private apply(changes: ChangeSet): void {
    this.editor.dispatch({ changes, annotations: [fromLog.of(true), Transaction.addToHistory.of(false)] });
  }

  private keep(): boolean {
    if (!this.unsaved && !this.conflict) {
      this.link.shelf.drop(this.slot);
      return true;
    }
    const { base, text, sent, conflict, typing } = this;
    return this.link.shelf.put(this.slot, { base, text, time: now(), sent, conflict, typing } satisfies Kept);
  }

  private readonly listen = (update: ViewUpdate): void => {
    for (const transaction of update.transactions) this.record(transaction);
    if (update.transactions.some((each) => each.docChanged && !each.annotation(fromLog))) {
      const wasQuiet = !this.unsaved || this.error !== "";
      this.typedAt = now();
      this.dirtySince ??= this.typedAt;
      this.error = "";
      this.keep();
      if (wasQuiet) this.link.onChange();
    }
    if (update.focusChanged && !update.view.hasFocus) this.flush();
    if (update.docChanged || update.selectionSet) this.onUpdate();
  };
}
