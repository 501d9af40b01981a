import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Empty, Panel, Progress, Scroller, TaskText } from "../parts/controls";
import { Question } from "../parts/forms";
import { Icon } from "../parts/icons";
import { Notices, SaveState } from "../parts/status";
import { useActiveTime } from "../sync/active";
import { useOpener } from "../sync/hooks";
import { Attachments } from "./acts";
import { type BenchProps, through } from "./arm";
import { Deliverable } from "./deliverable";
import { OtherTab, Stranded } from "./elsewhere";
import { Messages } from "./messages";
import { Plan } from "./plan";
import { Rating } from "./rating";
import { Rubric } from "./rubric";
import { agentBusy, closed, type SessionProps } from "./shared";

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
  const label = view.finished ? "Go on" : last ? "Finish" : "Finish and go on";
  return (
    <div class="tahi-finish">
      <Button
        buttonRef={opener}
        disabled={waiting || (!view.finished && (agentBusy(props) || !written))}
        onClick={view.finished ? finish : ask}
      >
        {waiting ? "Finishing…" : label}
        <Icon name="right" />
      </Button>
      {asking && (
        <Question
          label="Finish this task"
          yes="Yes, finish"
          no="Keep working"
          disabled={link.blocked}
          onYes={finish}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>Finish this task?</b> The deliverable, <b>{view.file}</b>, becomes your final version as it stands, with
            your edits. You cannot come back to it.
          </p>
          {unrated && view.turn?.ratable && (
            <Rating link={link} session={view.id} turn={view.turn} question="Rate the last turn" />
          )}
          {link.blocked && <p data-tone="fail">First settle the notice above your draft.</p>}
          {leftInBoxes(opener.current) && <p data-tone="fail">Something you typed in a box has not been sent.</p>}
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
        Skip this task
      </Button>
      {asking && (
        <Question
          label="Skip this task"
          yes="Yes, skip"
          no="Keep working"
          onYes={skip}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>Skip this task?</b> You go on without a final version of it. You cannot come back to it.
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
  return <Button icon="expand" label="Full screen" buttonRef={button} onClick={toggle} />;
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
          question={`Rate the last turn of ${view.ended ? "this" : "the previous"} task`}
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

export function Workbench({ problem, arrived, tools, ...props }: WorkbenchProps) {
  const { link, view } = props;
  const [wide, setWide] = useState<boolean>();
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    if (arrived || view.ended) heading.current?.focus({ preventScroll: true });
  }, [arrived, view.ended]);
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
            That was the last task
          </h2>
          <Empty>Thank you for taking part. You can close this page.</Empty>
          <Handover {...props} />
          <SaveState link={link} />
        </div>
      </>
    );
  }

  // There is more to read than to edit until the agent starts.
  const reading = wide ?? (!view.turn && !view.files.length && !closed(props));
  const rubric = view.channels.includes("rubric");
  return (
    <>
      <header class="tahi-header">
        <span class="tahi-tag">
          Task {view.number} of {view.total}
        </span>
        {view.practice && <span class="tahi-tag">Practice: this one does not count</span>}
        <h2 ref={heading} tabIndex={-1} title={view.title}>
          {view.title}
        </h2>
        {view.finished && <span class="tahi-tag">Finished</span>}
        <SaveState link={link} />
        {tools}
        <FullScreen />
        <Skip {...props} />
        <Finish {...props} />
      </header>
      <Handover {...props} />
      <Notices link={link} problem={problem} />
      <OtherTab session={view.id} />
      {view.earlier && <Stranded session={view.earlier} />}
      <div class={rubric ? "tahi-grid" : "tahi-grid tahi-no-rubric"} data-reading={reading || undefined}>
        <div class="tahi-column">
          <Panel
            name="Task"
            tools={<Button icon="widen" label="Widen the task" pressed={reading} onClick={() => setWide(!reading)} />}
          >
            <Scroller label="Instruction" className="tahi-instruction">
              <TaskText task={view} />
              <Attachments files={view.attachments} />
            </Scroller>
          </Panel>
          {view.shows_plan && <Plan {...through(props, "plan")} />}
        </div>
        <div class="tahi-column">
          <Deliverable {...through(props, "deliverable")} />
          <Messages {...props} />
        </div>
        {rubric && <Rubric {...through(props, "rubric")} />}
      </div>
    </>
  );
}
