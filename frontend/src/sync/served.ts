/** Under `tahi serve` a page has a kernel of its own. It lets go of that when it can, and gets a new one by reloading. */
import { useLayoutEffect, useState } from "preact/hooks";
import { INPUT } from "./active";
import type { Link } from "./link";

const ASK_EVERY = 1500;
const TYPING_PAUSE = 1500;
/** Jupyter's client gives up on a socket that it has failed to open a few times. */
const GIVE_UP_AFTER = 20_000;
const REST_AFTER = 30 * 60_000;
const GONE = 410;

/** The address that knows whether this page's kernel lives. A notebook has none. */
export function pulse(): string | undefined {
  return document.querySelector<HTMLElement>("[data-tahi-pulse]")?.dataset.tahiPulse;
}

/** Reload once the server is back. Returns whether the page has let its kernel go, for want of anyone using it. */
export function useRevival(link: Link): boolean {
  const [resting, setResting] = useState(false);
  useLayoutEffect(() => {
    const address = pulse();
    if (!address || resting) return;
    let [touchedAt, typedAt, fineAt] = [Date.now(), 0, Date.now()];
    const stop = new AbortController();
    const options = { capture: true, passive: true, signal: stop.signal };
    const touch = (event: Event) => {
      touchedAt = Date.now();
      if (event.type === "keydown") typedAt = touchedAt;
    };
    const leave = () => void navigator.sendBeacon(address);
    for (const name of INPUT) window.addEventListener(name, touch, options);
    window.addEventListener("pagehide", leave, options);

    const check = async () => {
      const safe = link.shelf.holdsAll && !document.querySelector("[data-tahi-unkept]");
      if (Date.now() - touchedAt > REST_AFTER && safe) {
        leave();
        return setResting(true);
      }
      const request = () => fetch(address, { signal: AbortSignal.timeout(10_000) }).catch(() => undefined);
      const status = link.offline ? (await request())?.status : undefined;
      if (status !== GONE && status !== 204) fineAt = Date.now();
      const lost = status === GONE || Date.now() - fineAt > GIVE_UP_AFTER;
      if (stop.signal.aborted) return;
      if (lost && safe && document.hasFocus() && Date.now() - typedAt > TYPING_PAUSE) location.reload();
      else window.setTimeout(check, ASK_EVERY);
    };
    void check();
    return () => stop.abort();
  }, [link, resting]);
  return resting;
}
