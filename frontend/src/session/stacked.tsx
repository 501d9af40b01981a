/** On a phone or tablet the panels stand in one column. */
import { useLayoutEffect, useState } from "preact/hooks";
import { t } from "../language";

/** The least width for three columns: a finger needs larger controls than a mouse. */
const ROOM = { mouse: 740, finger: 1000 };

export function useStacked(bench: { current: HTMLElement | null }, shown: boolean): boolean {
  const [stacked, setStacked] = useState(false);
  useLayoutEffect(() => {
    const box = bench.current;
    if (!box) return;
    const measure = () => {
      const needed = matchMedia("(pointer: coarse)").matches ? ROOM.finger : ROOM.mouse;
      if (box.offsetWidth) setStacked(box.offsetWidth < needed);
    };
    const observer = new ResizeObserver(measure);
    observer.observe(box);
    measure();
    return () => observer.disconnect();
  }, [shown]);
  return stacked;
}

/** Focus a panel of the widget that holds `from`, and bring it to the top if the panels are stacked. */
export function goToPanel(from: EventTarget | null, name: string): void {
  const panel = (from as Element).closest(".tahi")?.querySelector<HTMLElement>(`.tahi-panel.tahi-${name}`);
  panel?.focus({ preventScroll: true });
  const stack = panel?.closest("[data-stacked]");
  // The first panel comes with the header above it, where Finish is.
  if (name === "task") stack?.scrollTo({ top: 0 });
  else if (stack) panel?.scrollIntoView({ block: "start" });
}

export function Jumps({ panels }: { panels: [name: string, title: string][] }) {
  return (
    <nav class="tahi-jumps" aria-label={t("Parts of this page")}>
      {panels.map(([name, title]) => (
        <button
          key={name}
          type="button"
          aria-label={t("Go to: {part}", { part: title })}
          onClick={(event) => goToPanel(event.currentTarget, name)}
        >
          {title}
        </button>
      ))}
    </nav>
  );
}
