import { useEffect, useRef } from "preact/hooks";
import { t } from "../language";
import { Button, Empty, EvidenceList, Panel, Progress, type Tone, toneOf, Verdict } from "../parts/controls";
import { Adder, Adding, TextForm } from "../parts/forms";
import { Bin, Deleted } from "../parts/removal";
import { useKept, useOpener } from "../sync/hooks";
import type { Criterion } from "../types";
import { agentBusy, closed, type SessionProps } from "./shared";

/** The reason, saying so where it is only a model's opinion or concerns an earlier version. */
function account({ graded, stale, passed, grader, reason }: Criterion): string {
  if (!graded || (stale && passed === null)) return "";
  if (stale && grader === "person") {
    return passed
      ? t("You marked it as passed before the last edit.")
      : t("You marked it as failed before the last edit.");
  }
  if (stale) return passed ? t("It passed before the last edit.") : t("It failed before the last edit.");
  return passed === null || grader === "check" || grader === "person"
    ? reason
    : t("A model’s opinion: {reason}", { reason });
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
          <Button icon="edit" label={t("Reword")} buttonRef={rewordButton} onClick={() => setWording(criterion.text)} />
          <Bin
            {...{ link, id }}
            label={criterion.new ? t("Refuse") : t("Remove")}
            worded={criterion.new}
            name="remove_criterion"
            undo="restore_criterion"
            text={criterion.text}
          />
        </div>
      )}
      {criterion.new && (
        <p>
          <span class="tahi-tag">{t("Just added")}</span>
        </p>
      )}
      {wording === undefined ? (
        <p class="tahi-criterion">
          <span dir="auto">{criterion.text}</span>
        </p>
      ) : (
        <TextForm
          label={t("Criterion")}
          value={wording}
          onChange={setWording}
          onSave={(text) => text !== criterion.text && link.act("reword_criterion", { id, text })}
        />
      )}
      {criterion.new && criterion.why && <p class="tahi-note">{criterion.why}</p>}
      <div class="tahi-row">
        <Verdict tone={standing(criterion)} />
        {open && criterion.graded && (
          <fieldset class="tahi-marks" aria-label={t("Your verdict")}>
            <span class="tahi-note">{t("I say")}</span>
            {[true, false].map((verdict) => (
              <Button
                key={verdict}
                kind="quiet"
                label={verdict ? t("Mark as passed") : t("Mark as failed")}
                pressed={mine === verdict}
                onClick={({ detail }) =>
                  detail < 2 && link.act("verify", { id, passed: mine === verdict ? null : verdict })
                }
              >
                {verdict ? t("passed") : t("failed")}
              </Button>
            ))}
            {criterion.grader === "person" && criterion.stale && !sent && (
              <Button
                icon="undo"
                label={t("Take my verdict back")}
                onClick={() => link.act("verify", { id, passed: null })}
              />
            )}
          </fieldset>
        )}
      </div>
      {reason && (
        <p class="tahi-note" dir="auto">
          {reason}
        </p>
      )}
      {open && criterion.terse && !criterion.stale && (
        <div class="tahi-row">
          <Button
            kind="quiet"
            disabled={props.activity?.kind === "check" || agentBusy(props)}
            onClick={() => link.act("explain", { id })}
          >
            {t("Ask for the reason")}
          </Button>
        </div>
      )}
      <div class="tahi-folds">
        <details open={reading !== undefined || undefined}>
          <summary>{t("How it was read")}</summary>
          {criterion.reading && <p class="tahi-reading">{t("You meant: {text}", { text: criterion.reading })}</p>}
          <p class="tahi-reading">{criterion.read_as}</p>
          {reading !== undefined ? (
            <TextForm
              label={t("What you meant")}
              placeholder={t("Say it another way, such as “at most 80 words”")}
              value={reading}
              onChange={setReading}
              onSave={(text) => link.act("correct_reading", { id, text })}
            />
          ) : (
            open && (
              <div class="tahi-row">
                <Button buttonRef={readingButton} onClick={() => setReading(criterion.reading ?? "")}>
                  {t("That is not what I meant")}
                </Button>
                {criterion.reading && (
                  <Button
                    icon="undo"
                    label={t("Take the correction back")}
                    onClick={() => link.act("correct_reading", { id, text: "" })}
                  />
                )}
              </div>
            )
          )}
        </details>
        {!criterion.new && criterion.why && (
          <details>
            <summary>{t("Why")}</summary>
            <p class="tahi-reading">{criterion.why}</p>
          </details>
        )}
        <EvidenceList evidence={criterion.evidence} />
      </div>
    </li>
  );
}

function tally(criteria: Criterion[]): string {
  const words: [Tone, (n: number) => string][] = [
    ["pass", (n) => t("{n} pass", { n })],
    ["fail", (n) => t("{n} fail", { n })],
    ["unsure", (n) => t("{n} unsure", { n })],
    ["open", (n) => t("{n} not checked", { n })],
  ];
  return words
    .flatMap(([tone, say]) => {
      const number = criteria.filter((each) => standing(each) === tone).length;
      return number ? say(number) : [];
    })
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
      {t("Check again")}
    </Button>
  );
  return (
    <Panel name="Rubric" title={t("Rubric")} tools={tools}>
      {criteria.length > 0 && (
        <div class="tahi-tally">
          {checking ? (
            <Progress activity={activity} />
          ) : (
            <span role="status">
              {tally(criteria)}
              {behind && ` ${t("(on the text as last saved)")}`}
            </span>
          )}
        </div>
      )}
      <div class="tahi-scroll" ref={box}>
        {!criteria.length && (
          <Empty>{t("What should a good result do? Every draft is checked against this list.")}</Empty>
        )}
        <ul class="tahi-list">
          {criteria.map((criterion) => (
            <CriterionItem key={criterion.id} criterion={criterion} {...props} />
          ))}
          <Adding link={link} name="add_criterion" />
        </ul>
      </div>
      {!closed(props) && <Deleted link={link} undo="restore_criterion" />}
      {!closed(props) && <Adder link={link} name="add_criterion" label={t("Add a criterion")} />}
    </Panel>
  );
}
