/** A participant's whole visit: the workbench during a task, and one page at a time around it. */
import type { AnyModel } from "@anywidget/types";
import type { ComponentChildren, FunctionComponent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../language";
import { Notices, Refusals, SaveState } from "../parts/status";
import type { BenchView } from "../session/arm";
import { Stranded } from "../session/elsewhere";
import { Rating } from "../session/rating";
import { Workbench } from "../session/workbench";
import { useLink } from "../sync/hooks";
import { served } from "../sync/served";
import type { Activity } from "../types";
import { Comparison } from "./comparison";
import { Declined, Done, Full, Late, Ready, ScreenedOut, SittingEnd, Waiting, Withdrawn } from "./endings";
import { Closed, Consent, Debrief, OwnPage, Trouble } from "./pages";
import { Withdraw } from "./parts";
import { Guidelines, Questionnaire } from "./questions";
import { Tour } from "./tour";
import type { PageProps } from "./types";

const PAGES: Record<string, FunctionComponent<PageProps>> = {
  consent: Consent,
  declined: Declined,
  full: Full,
  screened_out: ScreenedOut,
  tour: Tour,
  widget: OwnPage,
  sitting_end: SittingEnd,
  waiting: Waiting,
  ready: Ready,
  late: Late,
  guidelines: Guidelines,
  questionnaire: Questionnaire,
  comparison: Comparison,
  debrief: Debrief,
  done: Done,
  withdrawn: Withdrawn,
  closed: Closed,
};

interface VisitProps extends PageProps {
  model: AnyModel;
  activity: Activity | null;
  problem: string;
}

function Task({ model, task, ...props }: VisitProps & { task: BenchView; arrived: boolean }) {
  const link = useLink(model, task.id);
  const { activity, problem, arrived } = props;
  return <Workbench {...{ link, activity, problem, arrived }} view={task} tools={<Withdraw {...props} />} />;
}

/** A new page starts at its top, for the eye and for the keyboard. */
function Sheet({ wide, focus, children }: { wide?: boolean; focus: boolean; children: ComponentChildren }) {
  const sheet = useRef<HTMLElement>(null);
  useLayoutEffect(() => void (focus && sheet.current?.focus({ preventScroll: true })), []);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to reach a region in order to scroll it
    <section class="tahi-scroll tahi-leaf" aria-label={t("This page")} tabIndex={0} ref={sheet}>
      <div data-wide={wide || undefined}>{children}</div>
    </section>
  );
}

export function Visit(props: VisitProps) {
  const { link, view, problem } = props;
  const page = `${view.stage}:${view.task?.id ?? view.trial?.key ?? view.key}`;
  const arrived = useRef(page).current !== page || served();
  // After a withdrawal the study no longer knows whose unsent text this browser has to delete.
  useLayoutEffect(
    () => void (view.sessions.length && link.shelf.put("sessions", view.sessions)),
    [view.sessions.length],
  );

  if (view.task) {
    return (
      <>
        <Refusals link={link} />
        <Task key={view.task.id} {...props} task={view.task} arrived={arrived} />
      </>
    );
  }
  const Page = PAGES[view.stage] ?? Trouble;
  const over = view.stage === "withdrawn" || view.stage === "closed";
  const last = view.total === undefined ? undefined : view.sessions.at(-1);
  return (
    <>
      {view.agreed && !over && (
        <header class="tahi-header tahi-spread">
          <span class="tahi-progress tahi-tasks-done">
            {view.total !== undefined && (
              <>
                <progress value={view.done} max={view.total} aria-label={t("Tasks done")} />
                {t("Tasks done: {done} of {total}", { done: view.done ?? 0, total: view.total })}
              </>
            )}
          </span>
          <span class="tahi-row">
            <SaveState link={link} />
            <Withdraw {...props} />
          </span>
        </header>
      )}
      {view.previous && (
        <div class="tahi-handover">
          <Rating
            link={link}
            session={view.previous.id}
            turn={view.previous.turn}
            question={t("Rate the last turn of the previous task")}
          />
        </div>
      )}
      {!over && <Notices link={link} problem={problem} />}
      {last && <Stranded session={last} />}
      <Sheet key={page} wide={view.trial !== undefined} focus={arrived}>
        {view.preview && (
          <div class="tahi-notice" data-tone="unsure">
            <p>{t("This is a preview. It takes no place, and cannot be paid.")}</p>
          </div>
        )}
        <Page link={link} view={view} />
      </Sheet>
    </>
  );
}
