import { useEffect, useState } from "preact/hooks";
import { modeOf } from "../domains/mode";
import { later, t, tn } from "../language";
import { Button, Progress, Scroller, TaskText } from "../parts/controls";
import { useKept } from "../sync/hooks";
import { Choices, Submit } from "./parts";
import type { PageProps, Trial } from "./types";

const NONE = -1;
const PATIENCE = 30_000;

function Drafting(props: PageProps) {
  const { link, view } = props;
  const { failed = 0, trying = true } = view.waiting ?? {};
  const [long, setLong] = useState(false);
  useEffect(() => {
    const timer = window.setTimeout(() => setLong(true), PATIENCE);
    return () => window.clearTimeout(timer);
  }, []);
  return (
    <>
      <h1>{t("One last comparison")}</h1>
      <p>
        {t("You will see a few drafts side by side, and say which you prefer. They can take some minutes to write.")}
      </p>
      {failed > 0 && (
        <div class="tahi-notice" data-tone="unsure" role="alert">
          <p>
            {tn(
              "The drafts for {n} comparison could not be written, and will be tried again.",
              "The drafts for {n} comparisons could not be written, and will be tried again.",
              failed,
            )}{" "}
            {t("Your choices so far are saved. You get your completion code also if you go on now.")}
          </p>
        </div>
      )}
      {trying && <Progress activity={{ label: later("Writing the drafts"), fraction: null }} />}
      {(long || failed > 0) && (
        <div class="tahi-actions">
          {failed > 0 && (
            <Button kind="primary" disabled={link.waiting("retry").length > 0} onClick={() => link.act("retry")}>
              {t("Try again")}
            </Button>
          )}
          <Submit
            {...props}
            name="proceed"
            kind="plain"
            doubt={trying ? t("The comparison is an important part of the study.") : undefined}
            yes={t("Leave it out")}
          >
            {failed > 0 ? t("Go on without them") : t("I cannot wait")}
          </Submit>
        </div>
      )}
    </>
  );
}

function Drafts({ trial, ...props }: PageProps & { trial: Trial }) {
  const [{ best, least } = {}, keep] = useKept<{ best?: number; least?: number }>(props.link, `trial:${trial.key}`);
  const names = trial.drafts.map((_, index) => t("Draft {letter}", { letter: "ABC".charAt(index) }));
  const options: [number, string][] = [...names.entries(), [NONE, t("No preference")]];
  const three = names.length > 2;
  const clash = best !== undefined && best !== NONE && best === least;
  const place = (value?: number) => (value === undefined || value === NONE ? null : value);
  return (
    <>
      <h1>
        {trial.total > 1
          ? t("Which do you prefer? ({number} of {total})", { number: trial.number, total: trial.total })
          : t("Which do you prefer?")}
      </h1>
      <Scroller label={t("The task")} className="tahi-sample">
        <TaskText task={trial} />
      </Scroller>
      <div class="tahi-drafts">
        {trial.drafts.map((text, index) => {
          const { Reading } = modeOf(trial.modes[index] ?? "plain");
          return (
            <section key={index} aria-label={names[index]}>
              <h2>{names[index]}</h2>
              <Reading text={text} label={t("Figure of {draft}", { draft: names[index] ?? "" })} />
            </section>
          );
        })}
      </div>
      <Choices
        legend={t("Which would you most like to have been given?")}
        options={options}
        value={best}
        onPick={(value) => keep({ best: value, least })}
      />
      {three && (
        <Choices
          legend={t("And which least?")}
          options={options}
          value={least}
          onPick={(value) => keep({ best, least: value })}
        />
      )}
      <div class="tahi-actions">
        <Submit
          {...props}
          name="choose"
          args={{ trial: trial.key, task: trial.task, best: place(best), least: place(least) }}
          disabled={best === undefined || (three && least === undefined) || clash}
        >
          {t("Go on")}
        </Submit>
        <span role="status" data-tone="fail">
          {clash && t("One draft cannot be both.")}
        </span>
      </div>
    </>
  );
}

export function Comparison(props: PageProps) {
  const { trial } = props.view;
  return trial ? <Drafts {...props} trial={trial} /> : <Drafting {...props} />;
}
