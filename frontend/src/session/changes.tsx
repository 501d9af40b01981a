/** The difference between two versions, where each of the agent's changes can be accepted or rejected. */

import { isolateHistory } from "@codemirror/commands";
import { ChangeSet } from "@codemirror/state";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { type ChangesProps, modeOf, painted } from "../domains/mode";
import { language, later, t, tn } from "../language";
import { Button, Empty, Scroller } from "../parts/controls";
import { ignoreRepeat } from "../parts/removal";
import { changesBetween } from "../sync/draft";
import type { Piece, Version } from "../types";

export const LATEST = "latest";
const AUTHORS = { agent: later("Agent"), person: later("You"), both: later("Both") };
const CHANGED_BY = {
  agent: later("Changed by the agent"),
  person: later("Changed by you"),
  both: later("Changed by you and the agent"),
};

type Change = [start: number, before: string, after: string];

interface Placed extends Piece {
  /** The characters before it in the earlier version, counted as Python counts them. */
  start: number;
}

function place(pieces: Piece[]): Placed[] {
  let inEarlier = 0;
  return pieces.map((piece) => {
    const placed = { ...piece, start: inEarlier };
    inEarlier += [...piece.before].length;
    return placed;
  });
}

/** The version that the agent last revised, or else the first. */
function lastRevised(versions: Version[]): string {
  const line = versions.filter((version) => !version.kept_beside);
  return line[Math.max(0, line.findLastIndex((version) => version.actor === "agent") - 1)]?.id ?? LATEST;
}

interface PickerProps {
  end: "from" | "to";
  value: string;
  versions: Version[];
  onPick(id: string): void;
}

export function Picker({ end, value, versions, onPick }: PickerProps) {
  const [label, name] = end === "from" ? [t("From"), t("From version")] : [t("To"), t("To version")];
  return (
    <label>
      {label}
      <select value={value} aria-label={name} onChange={(event) => onPick(event.currentTarget.value)}>
        {versions.map(({ id, actor, time, kept_beside, stopped }, index) => (
          <option key={id} value={id}>
            {index + 1} · {t(AUTHORS[actor])} ·{" "}
            {new Date(time).toLocaleTimeString(language.tag, { timeStyle: "short", numberingSystem: "latn" })}
            {stopped ? ` ${t("(stopped)")}` : kept_beside ? ` ${t("(kept beside)")}` : ""}
          </option>
        ))}
        <option value={LATEST}>{t("Latest")}</option>
      </select>
    </label>
  );
}

export function Changes({ link, file, draft, readOnly, start }: ChangesProps) {
  const [pickedFrom, setFrom] = useState(start);
  const [pickedTo, setTo] = useState(LATEST);
  const [shown, setShown] = useState<{ from: string; to: string; pieces: Placed[] }>();
  const [error, setError] = useState("");
  const [rejected, setRejected] = useState<Placed[]>([]);
  const box = useRef<HTMLDivElement>(null);
  const resolve = (id: string) => (id === LATEST ? file.head : id);
  const from = resolve(pickedFrom ?? lastRevised(file.versions));
  const to = resolve(pickedTo);

  useEffect(() => {
    let wanted = true;
    link.ask<Piece[]>("compare", { before: from, after: to }).then(
      (pieces) => {
        if (!wanted) return;
        setShown({ from, to, pieces: place(pieces) });
        setError("");
      },
      (reason: Error) => wanted && setError(reason.message),
    );
    return () => {
      wanted = false;
    };
  }, [link, from, to]);

  const pieces = shown?.pieces ?? [];
  const index = file.versions.findIndex((version) => version.id === shown?.from);
  const changeable = pickedTo === LATEST && !readOnly && !draft.conflict;
  const reviewing = changeable && !file.versions[index]?.kept_beside;
  const sending = link
    .waiting("accept")
    .flatMap(({ args }) => (args.changes as Change[]).map(([at, , words]) => [args.base, at, words]));
  const accepted = [...file.accepted, ...sending].filter(([base]) => base === shown?.from);
  const isAccepted = ({ actor, start, after }: Placed) =>
    reviewing && actor === "agent" && accepted.some(([, at, words]) => at === start && words === after);
  const open = pieces.filter(
    (piece) => reviewing && piece.actor === "agent" && !isAccepted(piece) && !rejected.includes(piece),
  );

  const changed = pieces.filter((piece) => piece.actor && !rejected.includes(piece));

  /** Hand the focus to the next change before this one's buttons go. */
  const moveOn = (click: MouseEvent) => {
    ignoreRepeat(click);
    const buttons = [...(box.current?.querySelectorAll<HTMLElement>(".tahi-decide button") ?? [])];
    const at = buttons.indexOf(document.activeElement as HTMLElement);
    const next = at < 0 ? undefined : (buttons[at + 2] ?? buttons[at - 2]);
    (next ?? box.current?.closest<HTMLElement>(".tahi-scroll"))?.focus({ preventScroll: !next });
  };
  const accept = (chosen: Placed[]) => (click: MouseEvent) => {
    moveOn(click);
    const changes = chosen.map(({ start, before, after }): Change => [start, before, after]);
    link.act("accept", { base: shown?.from, version: shown?.to, changes });
  };
  const reject = (chosen: Placed[]) => (click: MouseEvent) => {
    moveOn(click);
    // The editor may be ahead of this comparison. Mapping keeps whatever has been typed since.
    const newer = pieces.map((piece) => (rejected.includes(piece) ? piece.before : piece.after));
    const shift = (piece: Placed) => newer.slice(0, pieces.indexOf(piece)).join("").length;
    const since = changesBetween(newer.join(""), draft.text);
    const specs = chosen.map((piece) => ({
      from: shift(piece),
      to: shift(piece) + piece.after.length,
      insert: piece.before,
    }));
    const changes = ChangeSet.of(specs, since.length, "\n").map(since);
    draft.editor.dispatch({ changes, annotations: isolateHistory.of("full") });
    draft.flush();
    setRejected([...rejected, ...chosen]);
  };

  const { before, after } = useMemo(() => painted(file.mode, pieces), [file.mode, shown]);
  const show = (piece: Placed, at: number) => {
    if (rejected.includes(piece)) return before[at];
    if (!piece.actor || isAccepted(piece)) return after[at];
    const name = piece.after.trim() || piece.before.trim() || t("spacing");
    const words = name.slice(0, 60);
    return (
      <span class="tahi-change" data-actor={piece.actor} title={t(CHANGED_BY[piece.actor])}>
        <span class="tahi-hidden" dir="auto">{`${t(CHANGED_BY[piece.actor])}: `}</span>
        {piece.before && <del>{before[at]}</del>}
        {piece.after && <ins>{after[at]}</ins>}
        {open.includes(piece) && (
          <span class="tahi-decide">
            <Button icon="tick" label={t("Accept: {words}", { words })} onClick={accept([piece])} />
            <Button icon="cross" label={t("Reject: {words}", { words })} onClick={reject([piece])} />
          </span>
        )}
      </span>
    );
  };

  const actors = (["agent", "person", "both"] as const).filter((who) => pieces.some((piece) => piece.actor === who));
  return (
    <>
      <div class="tahi-compare">
        <Picker end="from" value={pickedFrom ?? from} versions={file.versions} onPick={setFrom} />
        <Picker end="to" value={pickedTo} versions={file.versions} onPick={setTo} />
        <span class="tahi-legend">
          {actors.map((actor) => (
            <span key={actor} class="tahi-change" data-actor={actor}>
              <ins>{t(AUTHORS[actor])}</ins>
            </span>
          ))}
        </span>
      </div>
      <Scroller label={t("Difference")} className="tahi-page">
        {error && <p role="alert">{error}</p>}
        {!shown && !error && <Empty>{t("Comparing…")}</Empty>}
        {shown && !actors.length && <p class="tahi-note">{t("These two versions are the same.")}</p>}
        <div
          class={`tahi-diff ${modeOf(file.mode).prose ? "tahi-prose" : "tahi-markup"}`}
          data-mode={file.mode}
          dir={modeOf(file.mode).markup ? "ltr" : "auto"}
          ref={box}
          aria-busy={shown?.from !== from || shown?.to !== to}
        >
          {pieces.map((piece, at) => (
            <span key={`${shown?.from}:${piece.start}:${piece.after.slice(0, 40)}:${piece.actor}`}>
              {show(piece, at)}
            </span>
          ))}
        </div>
      </Scroller>
      {changeable && !open.length && changed.length > 0 && (
        <div class="tahi-foot">
          <span class="tahi-note">{tn("{n} difference", "{n} differences", changed.length)}</span>
          <Button kind="quiet" icon="undo" onClick={reject(changed)}>
            {t("Use version {number}", { number: index + 1 })}
          </Button>
        </div>
      )}
      {open.length > 0 && (
        <div class="tahi-foot">
          <span class="tahi-note">
            {tn("{n} change by the agent to review", "{n} changes by the agent to review", open.length)}
          </span>
          <Button kind="quiet" icon="tick" onClick={accept(open)}>
            {t("Accept all")}
          </Button>
          <Button kind="quiet" icon="cross" onClick={reject(open)}>
            {t("Reject all")}
          </Button>
        </div>
      )}
    </>
  );
}
