/** A file being written, burst by burst, with each character coloured by where it came from. */
import { useEffect, useMemo, useState } from "preact/hooks";
import { modeOf } from "../domains/mode";
import { Button, clock, Empty, Scroller } from "../parts/controls";

/** As `tahi_nb.study.playback.Splice`. Characters are counted as Python counts them. */
export interface Splice {
  at: number;
  removed: number;
  text: string;
  marks: string;
  how: string;
  began: number;
  seconds: number;
  version: number;
}

const ORIGINS: Record<string, string> = {
  a: "Agent",
  t: "Typed",
  p: "Pasted",
  c: "Copied from the page",
  u: "Unknown",
};
const SPEEDS = [1, 4, 16];
const LONGEST_PAUSE = 2;

/** A burst of typing as one splice a character, spread evenly over its time. */
function keystrokes(splice: Splice): Splice[] {
  const letters = [...splice.text];
  if (splice.how !== "typed" || letters.length < 2) return [splice];
  return letters.map((text, index) => ({
    ...splice,
    at: splice.at + index,
    removed: index ? 0 : splice.removed,
    text,
    marks: splice.marks[index] ?? "u",
    began: splice.began + (splice.seconds * index) / (letters.length - 1),
  }));
}

function textAfter(splices: Splice[]) {
  let letters: string[] = [];
  let marks = "";
  for (const { at, removed, text, marks: added } of splices) {
    if (text.length < 100) letters.splice(at, removed, ...text);
    else letters = letters.slice(0, at).concat([...text], letters.slice(at + removed)); // too long for arguments
    marks = marks.slice(0, at) + added + marks.slice(at + removed);
  }
  return { letters, marks };
}

/** It rests on the `version` that the replay has reached, until it is played or scrubbed. */
export function Writing({ splices, version, mode }: { splices: Splice[]; version: number; mode: string }) {
  const steps = useMemo(() => splices.flatMap(keystrokes), [splices]);
  const [moved, setMoved] = useState<number>();
  const [playing, setPlaying] = useState(false);
  const [speed, setSpeed] = useState(4);
  const done = moved ?? steps.findLastIndex((step) => step.version <= version) + 1;
  const [last, next] = [steps[done - 1], steps[done]];
  useEffect(() => {
    setMoved(undefined);
    setPlaying(false);
  }, [version]);
  useEffect(() => {
    if (!playing) return;
    if (!next) return setPlaying(false);
    const pause = Math.min(Math.max(next.began - (last?.began ?? 0), 0), LONGEST_PAUSE);
    const timer = setTimeout(() => setMoved(done + 1), (1000 * pause) / speed);
    return () => clearTimeout(timer);
  }, [playing, done, speed, steps]);
  if (!steps.length) return <Empty>Nothing has been written yet.</Empty>;

  const { letters, marks } = textAfter(steps.slice(0, done));
  const runs = [...marks.matchAll(/a+|t+|p+|c+|u+/g)];
  const play = () => {
    if (!next) setMoved(0);
    setPlaying(!playing);
  };
  return (
    <>
      <div class="tahi-scrubber">
        <Button icon={playing ? "stop" : "play"} label={playing ? "Pause" : "Play the writing"} onClick={play} />
        <input
          type="range"
          aria-label="Keystroke"
          max={steps.length}
          value={done}
          onKeyDown={(key) => key.stopPropagation()}
          onInput={({ currentTarget }) => setMoved(currentTarget.valueAsNumber)}
        />
        <select aria-label="Speed" value={speed} onChange={(event) => setSpeed(Number(event.currentTarget.value))}>
          {SPEEDS.map((each) => (
            <option key={each} value={each}>
              {each}×
            </option>
          ))}
        </select>
        <span class="tahi-note">{clock(last?.began ?? 0)}</span>
      </div>
      <Scroller label="Writing" className="tahi-page">
        <div class={`tahi-diff ${modeOf(mode).prose ? "tahi-prose" : "tahi-markup"}`} dir="auto">
          {runs.map(({ 0: run, index }) => (
            <span key={index} class="tahi-origin" data-mark={run[0]} title={ORIGINS[run.charAt(0)]}>
              {letters.slice(index, index + run.length).join("")}
            </span>
          ))}
        </div>
      </Scroller>
      <ul class="tahi-origins" aria-label="Origins">
        {Object.entries(ORIGINS)
          .filter(([mark]) => marks.includes(mark))
          .map(([mark, name]) => (
            <li key={mark} class="tahi-origin" data-mark={mark}>
              {name} {Math.round((100 * (marks.split(mark).length - 1)) / marks.length)}%
            </li>
          ))}
      </ul>
    </>
  );
}
