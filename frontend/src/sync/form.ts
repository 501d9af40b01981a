/**
 * A half-filled form. It is kept in this browser at once, and by the study after a pause, for any other device. A save
 * names the revision that it was typed on, and the study takes it only if that is still the latest. Otherwise the two
 * are merged here, field by field. Where both changed one field the study's stands, and this device's text is set aside.
 */
import { useLayoutEffect, useMemo } from "preact/hooks";
import { useRedraw } from "./hooks";
import type { Flight, Link, Source } from "./link";

const PAUSE = 800;
const RETRY_AFTER = 10_000;

type Fields = Record<string, unknown>;

/** What is typed, on which revision, and the last that was sent, whose answer may never have come. */
interface Typed<T> {
  value: T;
  base: T;
  seen: number;
  sent?: T;
}

const equal = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function merge(base: unknown, mine: unknown, theirs: unknown, displaced: string[]): unknown {
  if (typeof mine === "object" && !Array.isArray(mine)) {
    const sides = [base, mine, theirs].map((side) => new Map(Object.entries(side as Fields)));
    const names = new Set(sides.flatMap((side) => [...side.keys()]));
    const field = (name: string) => merge(sides[0]?.get(name), sides[1]?.get(name), sides[2]?.get(name), displaced);
    return Object.fromEntries([...names].map((name) => [name, field(name)]));
  }
  if (equal(theirs, base)) return mine;
  if (mine !== base && typeof mine === "string" && !String(theirs ?? "").includes(mine.trim())) displaced.push(mine);
  return theirs;
}

export class Form<T> implements Source {
  blocked = false;
  displaced: string[];
  private typed: Typed<T>;
  private dueAt = 0;

  constructor(
    private readonly link: Link,
    private readonly page: string,
    kept: T,
    revision: number,
    private readonly redraw: () => void,
  ) {
    this.typed = link.shelf.get<Typed<T>>(`typed:${page}`) ?? { value: kept, base: kept, seen: revision };
    this.displaced = link.shelf.get<string[]>(`displaced:${page}`) ?? [];
  }

  get value(): T {
    return this.typed.value;
  }

  get unsaved(): boolean {
    return !equal(this.typed.value, this.typed.base);
  }

  readonly set = (value: T): void => {
    this.dueAt = Date.now() + PAUSE;
    this.keep({ ...this.typed, value });
    this.redraw();
    this.link.onChange();
  };

  readonly discard = (): void => {
    this.displaced = [];
    this.link.shelf.drop(`displaced:${this.page}`);
    this.redraw();
  };

  /** Go on from a revision that the study holds, if it is a newer one. */
  follow(kept: T, revision: number): void {
    const { value, base, seen, sent } = this.typed;
    if (revision <= seen) return;
    const merged = merge(equal(kept, sent) ? kept : base, value, kept, this.displaced) as T;
    if (this.displaced.length) this.link.shelf.put(`displaced:${this.page}`, this.displaced);
    this.keep({ value: merged, base: kept, seen: revision });
  }

  take(before: number): Flight | undefined {
    if (!this.unsaved || (Date.now() < this.dueAt && (!before || this.blocked))) return undefined;
    const { value, seen } = this.typed;
    this.keep({ ...this.typed, sent: value });
    return {
      action: this.link.action("keep", { values: value, seen }, this.page),
      land: ({ result, error }) => {
        this.blocked = error !== undefined;
        if (error) this.dueAt = Date.now() + RETRY_AFTER;
        else this.follow(...(result as [T, number]));
        this.redraw();
      },
    };
  }

  private keep(typed: Typed<T>): void {
    this.typed = typed;
    if (this.unsaved) this.link.shelf.put(`typed:${this.page}`, typed);
    else this.link.shelf.drop(`typed:${this.page}`);
  }
}

export function useForm<T>(link: Link, page: string, kept: T, revision: number): Form<T> {
  const redraw = useRedraw();
  const form = useMemo(() => new Form(link, page, kept, revision, redraw), [link, page]);
  useLayoutEffect(() => {
    link.sources.add(form);
    return () => link.sources.delete(form);
  }, [link, form]);
  form.follow(kept, revision);
  return form;
}
