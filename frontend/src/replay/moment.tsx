/** A session as it stood after one event. Nothing here can be edited. */
import { useState } from "preact/hooks";
import { modeOf, painted } from "../domains/mode";
import { DraftView } from "../domains/reading";
import { Button, Empty, Panel, Scroller, toneOf, Verdict } from "../parts/controls";
import { Bubble } from "../session/messages";
import type { Link } from "../sync/link";
import type { Actor } from "../types";
import { useAnswer } from "./asking";
import { type Splice, Writing } from "./writing";

type Piece = ["same" | "removed" | "added", string];

interface File {
  name: string;
  mode: string;
  text: string;
  actor: string;
  version: number;
  /** The difference from the version before, and from the first draft. */
  last: Piece[];
  all: Piece[];
}

export interface Moment {
  steps: { id: string; text: string; file: string; depth: number; state: string }[];
  /** The file that was written last. */
  file: string | null;
  files: File[];
  thread: { actor: Actor; text: string; quote: string; place?: string }[];
  rubric: { id: string; text: string; passed: boolean | null; reason: string; grader: string; origin: string }[];
}

export const ACTORS: Record<string, string> = {
  person: "Person",
  agent: "Agent",
  verifier: "Verifier",
  adaptation: "Adaptation",
  researcher: "Researcher",
};
const VIEWS = { last: "Last change", all: "Since first draft", text: "As it reads", writing: "Writing" };
const ORIGINS: Record<string, string> = {
  task: "With the task",
  plan: "From the plan",
  person: "By the person",
  evolved: "Evolved",
};

function Difference({ mode, pieces, actor }: { mode: string; pieces: Piece[]; actor: string }) {
  const sides = pieces.map(([kind, text]) => ({
    before: kind === "added" ? "" : text,
    after: kind === "removed" ? "" : text,
  }));
  const { before, after } = painted(mode, sides);
  return (
    <Scroller label="Difference" className="tahi-page">
      <div class={`tahi-diff ${modeOf(mode).prose ? "tahi-prose" : "tahi-markup"}`} data-mode={mode}>
        <span class="tahi-change" data-actor={actor}>
          {pieces.map(([kind], at) =>
            kind === "same" ? (
              after[at]
            ) : kind === "added" ? (
              <ins key={at}>{after[at]}</ins>
            ) : (
              <del key={at}>{before[at]}</del>
            ),
          )}
        </span>
      </div>
    </Scroller>
  );
}

interface DeliverableProps {
  link: Link;
  session: string;
  stamp: number;
  moment: Moment;
}

export function DeliverableAt({ link, session, stamp, moment }: DeliverableProps) {
  const [picked, setPicked] = useState<string>();
  const [chosen, setChosen] = useState<keyof typeof VIEWS>();
  const named = (name?: string | null) => moment.files.find((each) => each.name === name);
  const file = named(picked) ?? named(moment.file);
  const about = chosen === "writing" && file ? { session, file: file.name } : undefined;
  const writing = useAnswer<Splice[]>(link, "writing", about, stamp);
  const splices = writing.args?.session === session && writing.args.file === file?.name ? writing.value : undefined;
  if (!file) {
    return (
      <Panel name="Deliverable">
        <Empty>Nothing has been written yet.</Empty>
      </Panel>
    );
  }
  const shown = chosen ?? (modeOf(file.mode).Canvas ? "text" : "last");
  const tools = (
    <div class="tahi-row">
      {(Object.keys(VIEWS) as (keyof typeof VIEWS)[]).map((key) => (
        <Button key={key} kind="quiet" pressed={key === shown} onClick={() => setChosen(key)}>
          {VIEWS[key]}
        </Button>
      ))}
    </div>
  );
  return (
    <Panel name="Deliverable" tools={tools}>
      {shown === "writing" ? (
        splices ? (
          <Writing key={session + file.name} splices={splices} version={file.version} mode={file.mode} />
        ) : (
          <Empty>{writing.error ?? "Loading…"}</Empty>
        )
      ) : shown === "text" ? (
        <DraftView mode={file.mode} text={file.text} label="Text" />
      ) : (
        <Difference mode={file.mode} pieces={file[shown]} actor={shown === "last" ? file.actor : "both"} />
      )}
      <div class="tahi-foot">
        <span class="tahi-note">
          {file.name}, version {file.version}, by the {file.actor}
        </span>
        {moment.files.length > 1 && (
          <select aria-label="File" value={file.name} onChange={(event) => setPicked(event.currentTarget.value)}>
            {moment.files.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </div>
    </Panel>
  );
}

export function MessagesAt({ moment: { thread } }: { moment: Moment }) {
  return (
    <Panel name="Messages">
      <Scroller label="Conversation" className="tahi-thread" follow>
        {!thread.length && <Empty>None yet.</Empty>}
        {thread.map((entry, at) => (
          <Bubble key={at} entry={entry} person="Person" />
        ))}
      </Scroller>
    </Panel>
  );
}

export function PlanAt({ moment: { steps } }: { moment: Moment }) {
  return (
    <Panel name="Plan">
      <Scroller label="Steps">
        {!steps.length && <Empty>None yet.</Empty>}
        <ul class="tahi-list">
          {steps.map(({ id, text, file, depth, state }) => (
            <li key={id} class="tahi-item" style={{ "--depth": depth }}>
              <span class="tahi-step">{text}</span>
              <span class="tahi-row tahi-spread tahi-note">
                <span class="tahi-file">{file}</span>
                <span class="tahi-state" data-state={state}>
                  {state}
                </span>
              </span>
            </li>
          ))}
        </ul>
      </Scroller>
    </Panel>
  );
}

export function RubricAt({ moment: { rubric } }: { moment: Moment }) {
  return (
    <Panel name="Rubric">
      <Scroller label="Criteria">
        {!rubric.length && <Empty>No criteria yet.</Empty>}
        <ul class="tahi-list">
          {rubric.map(({ id, text, passed, reason, grader, origin }) => (
            <li key={id} class="tahi-item" aria-label={text}>
              <span class="tahi-criterion">{text}</span>
              <span class="tahi-row">
                {grader !== "none" && <Verdict tone={toneOf(passed)} />}
                <span class="tahi-note">
                  {ORIGINS[origin]}
                  {grader !== "none" && ` · graded by ${grader}`}
                </span>
              </span>
              <span class="tahi-note">{reason}</span>
            </li>
          ))}
        </ul>
      </Scroller>
    </Panel>
  );
}
