import { useEffect, useRef } from "preact/hooks";
import { Button, Empty, EvidenceList, Panel, Progress, type Tone, toneOf, VERDICTS, Verdict } from "../parts/controls";
import { Adder, Adding, TextForm } from "../parts/forms";
import { Bin, Deleted } from "../parts/removal";
import { useKept, useOpener } from "../sync/hooks";
import type { Criterion } from "../types";
import { agentBusy, closed, type SessionProps } from "./shared";

/** The reason, saying so where it is only a model's opinion or concerns an earlier version. */
function account({ graded, stale, passed, grader, reason }: Criterion): string {
  if (!graded || (stale && passed === null)) return "";
  if (stale)
    return `${grader === "person" ? "You marked it as" : "It"} ${passed ? "passed" : "failed"} before the last edit.`;
  return passed === null || grader === "check" || grader === "person" ? reason : `A model’s opinion: ${reason}`;
}

/** A verdict on an earlier version says nothing certain about this one, so it counts as not checked. */
function standing({ graded, stale, passed }: Criterion): Tone {
  return !graded || stale ? "open" : toneOf(passed);
}

function CriterionItem({ criterion, ...props }: { criterion: Criterion } & SessionProps) {
  const { link } = props;
  const { id, passed } = criterion;
  const [wording, setWording] = useKept<string>(link, `criterion:${id}`);
  const [reading, setReading] = useKept<string>(link, `reading:${id}`);
  const rewordButton = useOpener(wording !== undefined);
  const readingButton = useOpener(reading !== undefined);
  const sent = link.waiting("verify").findLast(({ args }) => args.id === id);
  const mine = sent ? sent.args.passed : criterion.grader === "person" && !criterion.stale ? passed : null;
  const reason = account(criterion);
  const open = !closed(props);

  return (
    <li class="tahi-item" aria-label={criterion.text} data-new={criterion.new || undefined}>
      {open && wording === undefined && (
        <div class="tahi-tools tahi-corner">
          <Button icon="edit" label="Reword" buttonRef={rewordButton} onClick={() => setWording(criterion.text)} />
          <Bin
            {...{ link, id }}
            label={criterion.new ? "Refuse" : "Remove"}
            worded={criterion.new}
            name="remove_criterion"
            undo="restore_criterion"
            text={criterion.text}
          />
        </div>
      )}
      {criterion.new && (
        <p>
          <span class="tahi-tag">Just added</span>
        </p>
      )}
      {wording === undefined ? (
        <p class="tahi-criterion">{criterion.text}</p>
      ) : (
        <TextForm
          label="Criterion"
          value={wording}
          onChange={setWording}
          onSave={(text) => text !== criterion.text && link.act("reword_criterion", { id, text })}
        />
      )}
      {criterion.new && criterion.why && <p class="tahi-note">{criterion.why}</p>}
      <div class="tahi-row">
        <Verdict tone={standing(criterion)} />
        {open && criterion.graded && (
          <fieldset class="tahi-marks" aria-label="Your verdict">
            <span class="tahi-note">I say</span>
            {[true, false].map((verdict) => (
              <Button
                key={verdict}
                kind="quiet"
                label={verdict ? "Mark as passed" : "Mark as failed"}
                pressed={mine === verdict}
                onClick={({ detail }) =>
                  detail < 2 && link.act("verify", { id, passed: mine === verdict ? null : verdict })
                }
              >
                {verdict ? "passed" : "failed"}
              </Button>
            ))}
            {criterion.grader === "person" && criterion.stale && !sent && (
              <Button
                icon="undo"
                label="Take my verdict back"
                onClick={() => link.act("verify", { id, passed: null })}
              />
            )}
          </fieldset>
        )}
      </div>
      {reason && <p class="tahi-note">{reason}</p>}
      <div class="tahi-folds">
        <details open={reading !== undefined || undefined}>
          <summary>How it was read</summary>
          {criterion.reading && <p class="tahi-reading">You meant: {criterion.reading}</p>}
          <p class="tahi-reading">{criterion.read_as}</p>
          {reading !== undefined ? (
            <TextForm
              label="What you meant"
              placeholder="Say it another way, such as “at most 80 words”"
              value={reading}
              onChange={setReading}
              onSave={(text) => link.act("correct_reading", { id, text })}
            />
          ) : (
            open && (
              <div class="tahi-row">
                <Button buttonRef={readingButton} onClick={() => setReading(criterion.reading ?? "")}>
                  That is not what I meant
                </Button>
                {criterion.reading && (
                  <Button
                    icon="undo"
                    label="Take the correction back"
                    onClick={() => link.act("correct_reading", { id, text: "" })}
                  />
                )}
              </div>
            )
          )}
        </details>
        {!criterion.new && criterion.why && (
          <details>
            <summary>Why</summary>
            <p class="tahi-reading">{criterion.why}</p>
          </details>
        )}
        <EvidenceList evidence={criterion.evidence} />
      </div>
    </li>
  );
}

function tally(criteria: Criterion[]): string {
  return (Object.keys(VERDICTS) as Tone[])
    .map((tone) => [criteria.filter((each) => standing(each) === tone).length, VERDICTS[tone][0]] as const)
    .filter(([number]) => number > 0)
    .map(([number, word]) => `${number} ${word.toLowerCase()}`)
    .join(" · ");
}

export function Rubric(props: SessionProps) {
  const { link, view, activity } = props;
  const drafted = view.files.length > 0;
  const behind = link.blocked || (link.offline && link.unsaved);
  const checking = activity?.kind === "check";

  // What evolution has just added goes first; what the person adds goes last. Either is scrolled into sight.
  const criteria = [...view.rubric].sort((a, b) => Number(b.new) - Number(a.new));
  const box = useRef<HTMLDivElement>(null);
  const newest = criteria.findLast((each) => each.new)?.id;
  const adding = link.waiting("add_criterion").length > 0;
  const wasAdding = useRef(false);
  useEffect(() => void (newest && box.current?.scrollTo({ top: 0 })), [newest]);
  useEffect(() => {
    if (adding || wasAdding.current) box.current?.scrollTo({ top: box.current.scrollHeight });
    wasAdding.current = adding;
  }, [adding]);

  const tools = !closed(props) && (
    <Button
      kind="quiet"
      icon="again"
      disabled={!drafted || !criteria.length || checking || agentBusy(props)}
      onClick={() => link.act("check")}
    >
      Check again
    </Button>
  );
  return (
    <Panel name="Rubric" tools={tools}>
      {criteria.length > 0 && (
        <div class="tahi-tally">
          {checking ? (
            <Progress activity={activity} />
          ) : (
            <span role="status">
              {tally(criteria)}
              {behind && " (on the text as last saved)"}
            </span>
          )}
        </div>
      )}
      <div class="tahi-scroll" ref={box}>
        {!criteria.length && <Empty>What should a good result do? Every draft is checked against this list.</Empty>}
        <ul class="tahi-list">
          {criteria.map((criterion) => (
            <CriterionItem key={criterion.id} criterion={criterion} {...props} />
          ))}
          <Adding link={link} name="add_criterion" />
        </ul>
      </div>
      {!closed(props) && <Deleted link={link} undo="restore_criterion" />}
      {!closed(props) && <Adder link={link} name="add_criterion" label="Add a criterion" />}
    </Panel>
  );
}
