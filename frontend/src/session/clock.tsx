/** A task's time limit. The server keeps the time; the page asks for it, and counts down in between. */
import { useEffect, useState } from "preact/hooks";
import { t } from "../language";
import { clock } from "../parts/controls";
import type { BenchProps } from "./arm";

const ASK_EVERY = 20_000;

/** The whole seconds that are left, if the task is timed and the server has said. */
function useSecondsLeft({ link, view }: BenchProps): number | undefined {
  const [left, setLeft] = useState<number>();
  const running = view.timed && !view.finished;
  useEffect(() => {
    if (!running) return;
    let [end, asked] = [Number.NaN, 0];
    const ask = () => {
      asked = performance.now();
      const heard = (seconds: number) => {
        end = performance.now() + seconds * 1000;
        tick();
      };
      link.ask<number>("seconds_left").then(heard, () => {});
    };
    const tick = () => {
      const now = performance.now();
      if (!Number.isNaN(end)) setLeft(Math.max(Math.ceil((end - now) / 1000), 0));
      if (!link.offline && (now - asked > ASK_EVERY || (now >= end && now - asked > 2000))) ask();
    };
    ask();
    const timer = window.setInterval(tick, 250);
    document.addEventListener("visibilitychange", ask);
    return () => {
      window.clearInterval(timer);
      document.removeEventListener("visibilitychange", ask);
    };
  }, [link, running]);
  return running ? left : undefined;
}

/** The props, closed once time is up even if the server is out of reach. Typing that is unsent still goes out. */
export function useTimeLimit(props: BenchProps): BenchProps & { left?: number } {
  const left = useSecondsLeft(props);
  return left === 0 ? { ...props, view: { ...props.view, finished: true, time_up: true } } : { ...props, left };
}

export function TimeLeft({ left }: { left?: number }) {
  if (!left) return null;
  return (
    <span class="tahi-tag" role="timer" data-tone={left <= 60 ? "fail" : undefined}>
      {t("{time} left", { time: clock(left) })}
    </span>
  );
}

export function TimeUp({ view }: BenchProps) {
  if (!view.time_up) return null;
  return (
    <div class="tahi-notice" data-tone="unsure" role="alert">
      <p>{view.files.length ? t("Time is up. Your text is kept as it stands.") : t("Time is up.")}</p>
    </div>
  );
}
