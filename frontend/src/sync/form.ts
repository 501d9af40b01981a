/** A half-filled form. It is kept in this browser at once, and by the study after a pause, for any other device. */
import { useLayoutEffect, useMemo } from "preact/hooks";
import { useRedraw } from "./hooks";
import type { Flight, Link, Source } from "./link";

const PAUSE = 800;
const RETRY_AFTER = 10_000;

class Unsent<T> implements Source {
  unsaved: boolean;
  blocked = false;
  value: T;
  private dueAt = 0;

  constructor(
    private readonly link: Link,
    private readonly page: string,
    kept: T,
  ) {
    const left = link.shelf.get<T>(`form:${page}`);
    this.value = left ?? kept;
    this.unsaved = left !== undefined;
  }

  set(value: T): void {
    this.value = value;
    this.unsaved = true;
    this.dueAt = Date.now() + PAUSE;
    this.link.shelf.put(`form:${this.page}`, value);
    this.link.onChange();
  }

  take(before: number): Flight | undefined {
    if (!this.unsaved || (Date.now() < this.dueAt && (!before || this.blocked))) return undefined;
    const sent = this.value;
    return {
      action: this.link.action("keep", { values: sent }, this.page),
      land: ({ error }) => {
        this.blocked = error !== undefined;
        if (error) this.dueAt = Date.now() + RETRY_AFTER;
        else if (sent === this.value) {
          this.unsaved = false;
          this.link.shelf.drop(`form:${this.page}`);
        }
      },
    };
  }
}

export function useForm<T>(link: Link, page: string, kept: T): [T, (value: T) => void] {
  const redraw = useRedraw();
  const form = useMemo(() => new Unsent(link, page, kept), [link, page]);
  useLayoutEffect(() => {
    link.sources.add(form);
    return () => link.sources.delete(form);
  }, [link, form]);
  const set = (value: T) => {
    form.set(value);
    redraw();
  };
  return [form.value, set];
}
