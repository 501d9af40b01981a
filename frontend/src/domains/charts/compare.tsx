/** Two versions of a figure side by side, with what differs in words and in the source. */

import { isolateHistory } from "@codemirror/commands";
import { useEffect, useState } from "preact/hooks";
import { t, tn } from "../../language";
import { Button, Empty, Scroller } from "../../parts/controls";
import { LATEST, Picker } from "../../session/changes";
import { changesBetween } from "../../sync/draft";
import type { Version } from "../../types";
import type { ChangesProps } from "../mode";
import type { FigureComparison } from "./types";
import { FigureView } from "./view";

/** The version from which the latest author took over, or else the first. */
function handedOver(versions: Version[]): string {
  const line = versions.filter((version) => !version.kept_beside);
  const last = line.at(-1);
  const earlier = line.slice(0, -1);
  const found = last?.actor === "agent" ? earlier.at(-1) : earlier.findLast((version) => version.actor === "agent");
  return (found ?? line[0])?.id ?? LATEST;
}

export function FigureCompare({ link, file, draft, readOnly, start }: ChangesProps) {
  const [pickedFrom, setFrom] = useState(start);
  const [pickedTo, setTo] = useState(LATEST);
  const [shown, setShown] = useState<FigureComparison & { from: string; to: string }>();
  const [error, setError] = useState("");
  const resolve = (id: string) => (id === LATEST ? file.head : id);
  const [from, to] = [resolve(pickedFrom ?? handedOver(file.versions)), resolve(pickedTo)];

  useEffect(() => {
    let wanted = true;
    link.ask<FigureComparison>("side_by_side", { before: from, after: to }).then(
      (answer) => {
        if (!wanted) return;
        setShown({ ...answer, from, to });
        setError("");
      },
      (reason: Error) => wanted && setError(reason.message),
    );
    return () => {
      wanted = false;
    };
  }, [link, from, to]);

  const number = (id: string) => file.versions.findIndex((version) => version.id === id) + 1;
  const restore = (text: string) => {
    draft.editor.dispatch({ changes: changesBetween(draft.text, text), annotations: isolateHistory.of("full") });
    draft.flush();
  };
  return (
    <>
      <div class="tahi-compare tahi-halves">
        <Picker end="from" value={pickedFrom ?? from} versions={file.versions} onPick={setFrom} />
        <Picker end="to" value={pickedTo} versions={file.versions} onPick={setTo} />
      </div>
      {error && <p role="alert">{error}</p>}
      {!shown && !error && <Empty>{t("Comparing…")}</Empty>}
      {shown && (
        <>
          <div class="tahi-sides" aria-busy={shown.from !== from || shown.to !== to}>
            <FigureView text={shown.before} label={t("From: version {number}", { number: number(shown.from) })} />
            <FigureView text={shown.after} label={t("To: version {number}", { number: number(shown.to) })} />
          </div>
          <div class="tahi-told">
            <Scroller label={t("Difference")}>
              {!shown.places && <p class="tahi-note">{t("These two versions are the same.")}</p>}
              <ul>
                {shown.changes.map((words) => (
                  <li key={words}>{words}</li>
                ))}
              </ul>
              {shown.places > 0 && (
                <details>
                  <summary>{tn("{n} change in the source", "{n} changes in the source", shown.places)}</summary>
                  {shown.source.map(([lead, before, after, tail], index) => (
                    <p key={index} class="tahi-change tahi-markup" dir="ltr">
                      …{lead}
                      {before && <del>{before}</del>}
                      {after && <ins>{after}</ins>}
                      {tail}…
                    </p>
                  ))}
                  {shown.places > shown.source.length && (
                    <p>{t("and {n} more", { n: shown.places - shown.source.length })}</p>
                  )}
                </details>
              )}
            </Scroller>
            {!readOnly && !draft.conflict && shown.before !== file.text && (
              <Button kind="quiet" icon="undo" onClick={() => restore(shown.before)}>
                {t("Use version {number}", { number: number(shown.from) })}
              </Button>
            )}
          </div>
        </>
      )}
    </>
  );
}
