import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Context } from "../agent/context";
import { t, tx } from "../language";
import { OwnPanels } from "../own/panels";
import { Button, Empty, Panel, Progress, Scroller, TaskText } from "../parts/controls";
import { Question } from "../parts/forms";
import { Icon } from "../parts/icons";
import { Notices, SaveState } from "../parts/status";
import { useActiveTime } from "../sync/active";
import { useOpener } from "../sync/hooks";
import { Attachments } from "./acts";
import { type BenchProps, through } from "./arm";
import { TimeLeft, TimeUp, useTimeLimit } from "./clock";
import { Deliverable } from "./deliverable";
import { OtherTab, Stranded } from "./elsewhere";
import { Messages } from "./messages";
import { Plan } from "./plan";
import { Rating } from "./rating";
import { Rubric } from "./rubric";
import { agentBusy, closed, type SessionProps, StartButton, unstarted } from "./shared";
import { Jumps, useStacked } from "./stacked";

/** Text that is still in a box has not reached the study, and finishing would leave it behind. */
function leftInBoxes(within: HTMLElement | null): boolean {
  const boxes = within?.closest(".tahi")?.querySelectorAll("textarea") ?? [];
  return [...boxes].some((box) => box.value.trim() !== "");
}

function Finish(props: SessionProps) {
  const { link, view } = props;
  const [asking, setAsking] = useState(false);
  const [unrated, setUnrated] = useState(false);
  const opener = useOpener(asking);
  const ask = () => {
    setUnrated(view.turn?.stars === null && !view.turn.skipped && !link.waiting("rate").length);
    setAsking(true);
  };
  const finish = () => link.act("finish");
  const last = view.number >= view.total;
  const waiting = link.waiting("finish", "skip").length > 0;
  const written = view.files.some((file) => file.name === view.file);
  const label = view.finished ? t("Go on") : last ? t("Finish") : t("Finish and go on");
  return (
    <div class="tahi-finish">
      <Button
        buttonRef={opener}
        disabled={waiting || (!view.finished && (agentBusy(props) || !written))}
        onClick={view.finished ? finish : ask}
      >
        {waiting ? t("Finishing…") : label}
        <Icon name="right" />
      </Button>
      {asking && (
        <Question
          label={t("Finish this task")}
          yes={t("Yes, finish")}
          no={t("Keep working")}
          disabled={link.blocked}
          onYes={finish}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>{t("Finish this task?")}</b>{" "}
            {tx(
              "The deliverable, {file}, becomes your final version as it stands, with your edits. You cannot come back to it.",
              { file: <b dir="auto">{view.file}</b> },
            )}
          </p>
          {unrated && view.turn?.ratable && (
            <Rating link={link} session={view.id} turn={view.turn} question={t("Rate the last turn")} />
          )}
          {link.blocked && <p data-tone="fail">{t("First settle the notice above your draft.")}</p>}
          {leftInBoxes(opener.current) && (
            <p data-tone="fail">{t("Something you typed in a box has not been sent.")}</p>
          )}
        </Question>
      )}
    </div>
  );
}

/** The way on that needs neither the agent nor a draft. */
function Skip(props: SessionProps) {
  const [asking, setAsking] = useState(false);
  const opener = useOpener(asking);
  if (closed(props)) return null;
  const skip = () => props.link.act("skip");
  return (
    <div class="tahi-finish">
      <Button kind="quiet" buttonRef={opener} onClick={() => setAsking(true)}>
        {t("Skip this task")}
      </Button>
      {asking && (
        <Question
          label={t("Skip this task")}
          yes={t("Yes, skip")}
          no={t("Keep working")}
          onYes={skip}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>{t("Skip this task?")}</b> {t("You go on without a final version of it. You cannot come back to it.")}
          </p>
        </Question>
      )}
    </div>
  );
}

function FullScreen() {
  const button = useRef<HTMLButtonElement>(null);
  if (!document.fullscreenEnabled) return null;
  const toggle = () => {
    if (document.fullscreenElement) void document.exitFullscreen();
    else void button.current?.closest(".tahi-host")?.requestFullscreen();
  };
  return <Button icon="expand" label={t("Full screen")} buttonRef={button} onClick={toggle} />;
}

/** What is left of the task before: its last turn to rate, and the wait for the agent. */
function Handover({ link, view, activity }: SessionProps) {
  const { previous } = view;
  const updating = activity?.kind === "update" && !view.ended;
  if (!previous && !updating) return null;
  return (
    <div class="tahi-handover">
      {previous && (
        <Rating
          link={link}
          session={previous.id}
          turn={previous.turn}
          question={view.ended ? t("Rate the last turn of this task") : t("Rate the last turn of the previous task")}
        />
      )}
      {updating && <Progress activity={activity} />}
    </div>
  );
}

interface WorkbenchProps extends BenchProps {
  problem: string;
  arrived: boolean;
  tools?: ComponentChildren;
}

export function Workbench({ problem, arrived, tools, ...given }: WorkbenchProps) {
  const { left, ...props } = useTimeLimit(given);
  const { link, view } = props;
  const [wide, setWide] = useState<boolean>();
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    if (arrived || view.ended) heading.current?.focus({ preventScroll: true });
  }, [arrived, view.ended]);
  const bench = useRef<HTMLDivElement>(null);
  const stacked = useStacked(bench, !view.ended);
  useActiveTime(link, heading, view.active_seconds, view.finished);

  if (view.ended) {
    return (
      <>
        <Notices link={link} problem={problem} />
        <div class="tahi-centre tahi-end">
          <span class="tahi-medal">
            <Icon name="tick" />
          </span>
          <h2 ref={heading} tabIndex={-1}>
            {t("That was the last task")}
          </h2>
          <Empty>{t("Thank you for taking part. You can close this page.")}</Empty>
          <Handover {...props} />
          <SaveState link={link} />
        </div>
      </>
    );
  }

  // There is more to read than to edit until the agent starts.
  const reading = wide ?? (!view.turn && !view.files.length && !closed(props));
  const rubric = view.channels.includes("rubric");
  const side = Boolean(rubric || view.context || view.panels?.length);
  const panels: [string, string, unknown][] = [
    ["task", t("Task"), true],
    ["plan", t("Plan"), view.shows_plan],
    ["deliverable", t("Deliverable"), true],
    ["rubric", t("Rubric"), rubric],
    ["memory", t("Memory"), view.context],
    ...(view.panels ?? []).map(({ name, title }): [string, string, unknown] => [`own-${name}`, title, true]),
  ];
  return (
    <>
      <div class="tahi-bench" ref={bench} data-stacked={stacked || undefined}>
        <header class="tahi-header">
          <span class="tahi-tag">{t("Task {number} of {total}", { number: view.number, total: view.total })}</span>
          {view.practice && <span class="tahi-tag">{t("Practice: this one does not count")}</span>}
          <h2 ref={heading} tabIndex={-1} title={view.title}>
            <bdi>{view.title}</bdi>
          </h2>
          {view.finished && !view.time_up && <span class="tahi-tag">{t("Finished")}</span>}
          <TimeLeft left={left} />
          <SaveState link={link} />
          {tools}
          {!stacked && <FullScreen />}
          <Skip {...props} />
          <Finish {...props} />
        </header>
        <Handover {...props} />
        <Notices link={link} problem={problem} />
        <TimeUp {...props} />
        <OtherTab session={view.id} />
        {view.earlier && <Stranded session={view.earlier} />}
        {stacked && <Jumps panels={panels.flatMap(([name, title, shown]) => (shown ? [[name, title]] : []))} />}
        <div class={side ? "tahi-grid" : "tahi-grid tahi-no-rubric"} data-reading={reading || undefined}>
          <div class="tahi-column">
            <Panel
              name="Task"
              title={t("Task")}
              tools={
                <Button icon="widen" label={t("Widen the task")} pressed={reading} onClick={() => setWide(!reading)} />
              }
            >
              <Scroller label={t("Instruction")} className="tahi-instruction">
                <TaskText task={view} />
                <Attachments files={view.attachments} />
              </Scroller>
            </Panel>
            {view.shows_plan && <Plan {...through(props, "plan")} />}
          </div>
          <div class="tahi-column">
            <Deliverable {...through(props, "deliverable")} stacked={stacked} />
            {view.has_agent && <Messages {...props} />}
          </div>
          {side && (
            <div class="tahi-side">
              {rubric && <Rubric {...through(props, "rubric")} />}
              {view.context && <Context link={link} view={view.context} />}
              <OwnPanels link={link} view={view} />
            </div>
          )}
        </div>
      </div>
      {stacked && unstarted(props) && (
        <div class="tahi-start">
          <StartButton {...props} />
        </div>
      )}
    </>
  );
}
