/** A researcher's desk in a Wizard-of-Oz arm: the turns that wait, and an answer to one of them. */
import { useEffect, useState } from "preact/hooks";
import { Button, clock, Empty, Panel, Scroller, TaskText } from "../parts/controls";
import { Field } from "../parts/forms";
import { useKept, useRedraw } from "../sync/hooks";
import type { Link } from "../sync/link";
import type { Task } from "../types";
import "./wizard.css";

interface WaitingTurn extends Task {
  id: string;
  session: string;
  participant: string;
  title: string;
  since: number;
  requests: string[];
  thread: { actor: string; text: string; quote: string }[];
  criteria: string[];
  files: { name: string; current: string; suggested: string | null }[];
  /** Null while the model is at work. */
  suggestion: { message: string; error: string } | null;
}

export interface WizardView {
  name: string;
  turns: WaitingTurn[];
}

interface Typed {
  files?: Record<string, string>;
  message?: string;
}

function Lines({ title, lines }: { title: string; lines: string[] }) {
  if (!lines.length) return null;
  return (
    <>
      <h4>{title}</h4>
      <ul>
        {lines.map((line, at) => (
          <li key={at} dir="auto">
            {line}
          </li>
        ))}
      </ul>
    </>
  );
}

function Situation({ turn }: { turn: WaitingTurn }) {
  const said = turn.thread.map(
    ({ actor, text, quote }) =>
      `${actor === "person" ? turn.participant : "Agent"}${quote && ` on “${quote}”`}: ${text}`,
  );
  return (
    <Panel name="Situation" title="Task and feedback">
      <Scroller label="The task, and what the participant has done">
        <Lines title="Since the last answer" lines={turn.requests} />
        <h4>Task</h4>
        <div class="tahi-wizard-text" dir="auto">
          <TaskText task={turn} />
        </div>
        {turn.files
          .filter((file) => file.current)
          .map((file) => (
            <div key={file.name}>
              <h4>{file.name}, as they have it</h4>
              <p class="tahi-wizard-text" dir="auto">
                {file.current}
              </p>
            </div>
          ))}
        <Lines title="Messages" lines={said} />
        <Lines title="Rubric" lines={turn.criteria} />
      </Scroller>
    </Panel>
  );
}

function status({ suggestion }: WaitingTurn, edited: boolean): string {
  if (!suggestion) return "The model is still writing a suggestion. You need not wait for it.";
  if (suggestion.error) return `The model has no suggestion. ${suggestion.error}`;
  return edited ? "This is your own text." : "This is the model's suggestion. Edit it, or send it as it is.";
}

function Answer({ link, turn }: { link: Link; turn: WaitingTurn }) {
  // Kept by session, so that text for a turn which the participant stops is there for their next one.
  const [typed, setTyped] = useKept<Typed>(link, `answer:${turn.session}`);
  const texts = turn.files.map((file) => [file.name, typed?.files?.[file.name] ?? file.suggested ?? file.current]);
  const files: Record<string, string> = Object.fromEntries(texts);
  const message = typed?.message ?? turn.suggestion?.message ?? "";
  const send = () => {
    // `text` is what a notice gives back if the answer is refused.
    const text = [...Object.values(files), message].filter(Boolean).join("\n\n");
    link.act("answer", { turn: turn.id, files, message, text });
    setTyped(undefined);
  };
  return (
    <Panel name="Answer" title={`Your answer to ${turn.participant}`}>
      <Scroller label="Your answer">
        <p class="tahi-note" role="status">
          {status(turn, Boolean(typed))}
        </p>
        {Object.entries(files).map(([name, text]) => (
          <div key={name} class="tahi-wizard-file">
            <h4>{name}</h4>
            <Field
              label={name}
              value={text}
              onInput={(value) => setTyped({ ...typed, files: { ...typed?.files, [name]: value } })}
            />
          </div>
        ))}
        <h4>Message</h4>
        <Field
          label="Message"
          placeholder="Optional"
          value={message}
          onInput={(value) => setTyped({ ...typed, message: value })}
        />
      </Scroller>
      <div class="tahi-foot">
        {typed && turn.suggestion && !turn.suggestion.error && (
          <Button onClick={() => setTyped(undefined)}>Back to the suggestion</Button>
        )}
        <Button kind="primary" disabled={![...Object.values(files), message].join("").trim()} onClick={send}>
          Send as the agent
        </Button>
      </div>
    </Panel>
  );
}

export function WizardConsole({ link, view }: { link: Link; view: WizardView }) {
  const [picked, setPicked] = useState<string>();
  const redraw = useRedraw();
  useEffect(() => {
    const timer = window.setInterval(redraw, 1000);
    return () => window.clearInterval(timer);
  }, [redraw]);
  const sent = link.waiting("answer").map((action) => action.args.turn);
  const turns = view.turns.filter((turn) => !sent.includes(turn.id));
  const turn = turns.find((each) => each.id === picked) ?? turns[0];
  if (!turn) {
    return (
      <div class="tahi-centre">
        <Empty>Nobody is waiting. A turn appears here when a participant starts the agent.</Empty>
      </div>
    );
  }
  return (
    <>
      <nav class="tahi-wizard-queue" aria-label="Waiting turns">
        {turns.map((each) => (
          <Button key={each.id} pressed={each === turn} onClick={() => setPicked(each.id)}>
            {each.participant} · {clock(Math.max(Date.now() - each.since, 0) / 1000)}
          </Button>
        ))}
      </nav>
      <div class="tahi-wizard" key={turn.id}>
        <Situation turn={turn} />
        <Answer link={link} turn={turn} />
      </div>
    </>
  );
}
