/** The researcher's view of an agent's updates. */
import { useState } from "preact/hooks";
import { Button, count, Empty, Panel, Progress, Scroller } from "../parts/controls";
import { Question } from "../parts/forms";
import { useOpener } from "../sync/hooks";
import type { Link } from "../sync/link";
import type { Activity, Guard, Update, VersionsView } from "../types";

interface VersionsProps {
  link: Link;
  view: VersionsView;
  activity: Activity | null;
}

const STATUS = {
  live: ["Applied", "pass"],
  refused: ["Refused", "unsure"],
  failed: ["Failed", "fail"],
  skipped: ["Skipped", "open"],
};

const UNADAPTED: Update = {
  version: 0,
  by: "unadapted",
  status: "live",
  reason: "The agent before any update.",
  losses: [],
  guard: null,
  learnt_from: "",
  added: [],
  removed: [],
};

const figure = (value: number | null) => (value === null ? "not finite" : String(Number(value.toPrecision(3))));

function Loss({ losses }: { losses: (number | null)[] }) {
  const finite = losses.filter((loss) => loss !== null);
  const top = Math.max(...finite, 1e-9);
  const bottom = Math.min(...finite, 0);
  const x = (step: number) => 46 + (step / Math.max(losses.length - 1, 1)) * 262;
  const y = (loss: number) => 104 - ((loss - bottom) / (top - bottom)) * 94;
  const points = losses.flatMap((loss, step) => (loss === null ? [] : [[x(step), y(loss)]]));
  const [first = null, last = null] = [losses[0], losses.at(-1)];
  const summary = `From ${figure(first)} to ${figure(last)} in ${count(losses.length, "step")}`;
  return (
    <div>
      <h4>Training loss</h4>
      <svg class="tahi-chart" viewBox="0 0 320 112" role="img" aria-label={`Training loss. ${summary}`}>
        <path class="tahi-axis" d="M46 6V104H314" />
        {[top, bottom].map((value) => (
          <text key={value} x="40" y={y(value) + 4} text-anchor="end">
            {figure(value)}
          </text>
        ))}
        <polyline points={points.join(" ")} />
        {points.length <= 40 && points.map(([cx, cy]) => <circle key={cx} cx={cx} cy={cy} r="2.5" />)}
      </svg>
      <p class="tahi-note">
        {summary}
        {finite.length < losses.length && `; ${losses.length - finite.length} not finite`}
      </p>
    </div>
  );
}

function GuardResult({ guard }: { guard: Guard }) {
  return (
    <div>
      <h4>
        Guard: <span data-tone={guard.passed ? "pass" : "fail"}>{guard.passed ? "passed" : "refused"}</span>
      </h4>
      <table>
        <thead>
          <tr>
            <th scope="col">Measure</th>
            <th scope="col">Before</th>
            <th scope="col">After</th>
          </tr>
        </thead>
        <tbody>
          {Object.entries(guard.measures).map(([name, [before, after]]) => (
            <tr key={name}>
              <th scope="row">{name.replaceAll("_", " ")}</th>
              <td>{figure(before)}</td>
              <td>{figure(after)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Changes({ update }: { update: Update }) {
  const { added, removed, learnt_from, losses, status } = update;
  const lists = [
    ["Added", added],
    ["Removed", removed],
  ] as const;
  return (
    <div>
      <p class="tahi-note" dir="auto">
        {learnt_from ? `From ${learnt_from}` : "Edited by hand."}
      </p>
      {lists.map(
        ([name, lines]) =>
          lines.length > 0 && (
            <div key={name}>
              <h4>{name}</h4>
              <ul>
                {lines.map((line) => (
                  <li key={line} dir="auto">
                    {line}
                  </li>
                ))}
              </ul>
            </div>
          ),
      )}
      {status === "live" && !added.length && !removed.length && !losses.length && (
        <p>No criterion, memory line or skill changed.</p>
      )}
    </div>
  );
}

function Detail({ update }: { update: Update }) {
  const { guard, losses, reason } = update;
  const reasons = [reason, ...(guard?.reasons ?? []).filter((each) => !reason.includes(each))].filter(Boolean);
  return (
    <Scroller label="Details" className="tahi-detail">
      {reasons.map((each) => (
        <p key={each}>{each}</p>
      ))}
      {update.version > 0 && <Changes update={update} />}
      <div class="tahi-figures">
        {losses.length > 0 && <Loss losses={losses} />}
        {guard && <GuardResult guard={guard} />}
      </div>
      {guard?.trials.map((trial, index) => (
        <div key={index} class="tahi-trial">
          <details>
            <summary class="tahi-clip">Past task: {trial.instruction.slice(0, 160)}</summary>
            <p>{trial.instruction}</p>
          </details>
          {[
            ["Before the update", trial.before],
            ["After the update", trial.after],
            ["The participant’s version", trial.accepted],
          ].map(([name, text]) => (
            <div key={name}>
              <h4>{name}</h4>
              <p>{text}</p>
            </div>
          ))}
        </div>
      ))}
    </Scroller>
  );
}

export function AdaptNow({ link, activity }: VersionsProps) {
  return (
    <>
      {activity && <Progress activity={activity} />}
      <Button disabled={activity !== null || link.waiting("adapt").length > 0} onClick={() => link.act("adapt")}>
        Adapt now
      </Button>
    </>
  );
}

export function Versions({ link, view }: VersionsProps) {
  const updates = [UNADAPTED, ...view.updates].reverse();
  const [picked, setPicked] = useState<number>();
  const [asked, setAsked] = useState<number>();
  const opener = useOpener(asked !== undefined);
  const update = updates.find((each) => each.version === picked) ?? updates[0] ?? UNADAPTED;
  const tools = (
    <Button
      icon="undo"
      kind="quiet"
      buttonRef={opener}
      disabled={update.status !== "live" || update.version === view.version}
      onClick={() => setAsked(update.version)}
    >
      Roll back to version {update.version}
    </Button>
  );
  return (
    <div class="tahi-pair tahi-master">
      <Panel name="Versions">
        <div class="tahi-scroll">
          {updates.map(({ version, by, status }) => (
            <button
              key={version}
              type="button"
              class="tahi-choice"
              aria-pressed={version === update.version}
              onClick={() => setPicked(version)}
            >
              <b>Version {version}</b>
              {version === view.version && <span class="tahi-tag">In use</span>}
              <span class="tahi-note">
                {by}
                {version > 0 && <span data-tone={STATUS[status][1]}> · {STATUS[status][0]}</span>}
              </span>
            </button>
          ))}
          {!view.updates.length && <Empty>The agent has not been updated yet.</Empty>}
        </div>
      </Panel>
      <Panel name="Update" tools={tools}>
        {asked !== undefined && (
          <Question
            label="Roll back"
            yes="Roll back"
            onYes={() => link.act("rollback", { version: asked })}
            onClose={() => setAsked(undefined)}
          >
            <p>Put the agent back as it stood at version {asked}? Later versions are kept, and this is logged.</p>
          </Question>
        )}
        <Detail update={update} />
      </Panel>
    </div>
  );
}
