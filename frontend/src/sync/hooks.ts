import type { AnyModel } from "@anywidget/types";
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Kept } from "./kept";
import { Link } from "./link";
import { newKey } from "./storage";

export function useRedraw(): () => void {
  const [, setCount] = useState(0);
  return useCallback(() => setCount((count) => count + 1), []);
}

export function useTrait<T>(model: AnyModel, name: string): T {
  const redraw = useRedraw();
  useLayoutEffect(() => {
    model.on(`change:${name}`, redraw);
    return () => model.off(`change:${name}`, redraw);
  }, [model, name, redraw]);
  return model.get(name);
}

export function useLink(model: AnyModel, scope: string): Link {
  const redraw = useRedraw();
  const link = useMemo(() => new Link(model, scope), [model, scope]);
  useLayoutEffect(() => {
    link.onChange = redraw;
    link.open();
    return () => link.close();
  }, [link, redraw]);
  return link;
}

/** State that outlives a reload, such as a half-written message. `undefined` clears it. */
export function useKept<T>(link: Link, name: string): [T | undefined, (value: T | undefined) => void] {
  const redraw = useRedraw();
  const kept = useMemo(() => new Kept<T>(link.shelf, name), [link, name]);
  useLayoutEffect(() => kept.hold(), [kept]);
  const set = (next: T | undefined) => {
    kept.set(next);
    redraw();
  };
  return [kept.value, set];
}

/** An id for ARIA attributes. Preact's own would repeat from one widget on the page to the next. */
export function useUniqueId(): string {
  return useMemo(() => `tahi-${newKey()}`, []);
}

/** A ref for the button that opens a form: it gets the focus back when the form closes. */
export function useOpener(open: boolean) {
  const button = useRef<HTMLButtonElement>(null);
  const wasOpen = useRef(open);
  useLayoutEffect(() => {
    if (wasOpen.current && !open) button.current?.focus();
    wasOpen.current = open;
  }, [open]);
  return button;
}
