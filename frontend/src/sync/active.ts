/**
 * Time on task: the seconds in which this tab was in front, and the person had lately done something in the widget.
 * And time away: each stretch in which it was hidden, closed or behind another window.
 */
import { useLayoutEffect } from "preact/hooks";
import type { Action, Flight, Link, Source } from "./link";

export const INPUT = ["keydown", "input", "pointerdown", "pointermove", "wheel"];

const BATCH = 30;
const MOST = 3000;
const RETRY_AFTER = 30_000;
/** A longer gap between two ticks is a computer that slept. */
const LONGEST_TICK = 5000;
const SHORTEST_ABSENCE = 1000;

class Clock implements Source {
  readonly unsaved = false;
  readonly blocked = false;

  private seconds = 0;
  private here = false;
  private tickedAt = performance.now();
  private touchedAt = Number.NEGATIVE_INFINITY;
  private failedAt = Number.NEGATIVE_INFINITY;
  private sealedFor?: Action;
  private readonly sealed: Action[];

  constructor(
    private readonly link: Link,
    private readonly patience: number,
  ) {
    this.sealed = link.shelf.list<Action>("active:").map(([, action]) => action);
  }

  readonly touch = (): void => {
    this.tick();
    this.touchedAt = this.tickedAt;
  };

  readonly tick = (): void => {
    const time = performance.now();
    const counted = Math.min(time, this.touchedAt + this.patience * 1000) - this.tickedAt;
    this.be(!document.hidden && document.hasFocus());
    const present = this.here && time - this.tickedAt < LONGEST_TICK;
    if (present && counted > 0) this.seconds += counted / 1000;
    this.tickedAt = time;
    if (this.seconds >= BATCH || (!present && this.seconds >= 1)) this.seal();
  };

  /** Put the time so far under a key of its own, so that it counts once whichever page sends it. */
  readonly seal = (): void => {
    if (this.seconds < 0.1) return;
    this.post(this.link.action("spend", { seconds: this.seconds }));
    this.seconds = 0;
  };

  readonly leave = (): void => {
    this.be(false);
    this.seal();
  };

  /** The moment of leaving is stored, so that whichever page the person comes back to can end the absence. */
  private be(here: boolean): void {
    if (here === this.here) return;
    this.here = here;
    const [{ shelf }, time] = [this.link, Date.now()];
    if (!here) return void shelf.put("left", { time });
    const left = shelf.get<{ time: number }>("left")?.time ?? time;
    shelf.drop("left");
    if (time - left < SHORTEST_ABSENCE) return;
    this.post(this.link.action("away", { began: left / 1000, seconds: (time - left) / 1000 }));
  }

  private post(action: Action): void {
    this.link.shelf.put(`active:${action.key}`, action);
    this.sealed.push(action);
  }

  take(): Flight | undefined {
    const finish = this.link.waiting("finish")[0];
    if (finish && finish !== this.sealedFor) this.seal();
    this.sealedFor = finish;
    const [action] = this.sealed;
    if (!action || performance.now() - this.failedAt < RETRY_AFTER) return undefined;
    return {
      action,
      land: ({ error }) => {
        this.link.shelf.drop(`active:${action.key}`);
        this.sealed.shift();
        if (!error) return;
        this.failedAt = performance.now();
        if (action.name === "away") this.post(this.link.action("away", action.args));
        else this.seconds = Math.min(this.seconds + (action.args.seconds as number), MOST);
      },
    };
  }
}

/** Count the time spent in the widget that holds `within`, until the session is finished. */
export function useActiveTime(link: Link, within: { current: Element | null }, patience: number, over: boolean): void {
  useLayoutEffect(() => {
    const root = within.current?.closest(".tahi");
    if (over || !root) return;
    const clock = new Clock(link, patience);
    const stop = new AbortController();
    for (const name of INPUT)
      root.addEventListener(name, clock.touch, { capture: true, passive: true, signal: stop.signal });
    window.addEventListener("pagehide", clock.leave, { signal: stop.signal });
    for (const name of ["focus", "blur", "visibilitychange"])
      window.addEventListener(name, clock.tick, { signal: stop.signal });
    clock.tick();
    const timer = window.setInterval(clock.tick, 1000);
    link.sources.add(clock);
    return () => {
      link.sources.delete(clock);
      window.clearInterval(timer);
      stop.abort();
      clock.seal();
    };
  }, [link, patience, over]);
}
