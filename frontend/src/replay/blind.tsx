/** Grade drafts one at a time, knowing only their task. */
import { useState } from "preact/hooks";
import { DraftView } from "../domains/reading";
import { Button, Empty, Panel, Scroller } from "../parts/controls";
import { Notices, SaveState } from "../parts/status";
import type { Link } from "../sync/link";
import { useAnswer } from "./asking";

type Grade = number | string;

interface Draft {
  id: string;
  /** The first is the overall grade. */
  questions: string[];
  answers: Record<string, Grade>;
}

export interface BlindView {
  coder: string;
  drafts: Draft[];
}

const SCALE = [1, 2, 3, 4, 5].map((value): [Grade, string] => [value, String(value)]);
const VERDICTS: [Grade, string][] = [
  ["pass", "Pass"],
  ["fail", "Fail"],
  ["unsure", "Unsure"],
];

export function Blind({ link, view: { coder, drafts }, problem }: { link: Link; view: BlindView; problem: string }) {
  const waiting = link.waiting("grade");
  const given = ({ id, answers }: Draft, question: string) => {
    const sent = waiting.findLast(({ args }) => args.draft === id && args.question === question);
    return sent ? sent.args.answer : Object.hasOwn(answers, question) ? answers[question] : null;
  };
  const done = (draft: Draft) => draft.questions.every((question) => given(draft, question) !== null);
  const [picked, setPicked] = useState(() => drafts.find((draft) => !done(draft))?.id);
  const at = Math.max(
    drafts.findIndex(({ id }) => id === picked),
    0,
  );
  const draft = drafts[at];
  const asked = useAnswer<{ task: string; text: string; mode: string }>(link, "draft", draft && { draft: draft.id });
  if (!draft) return <Empty>There is nothing to grade yet: drafts come from finished sessions.</Empty>;

  // An answer must never land on a draft other than the one on the screen.
  const shown = asked.args?.draft === draft.id ? asked.value : undefined;
  const next = [...drafts.slice(at + 1), ...drafts.slice(0, at)].find((each) => !done(each));
  const graded = drafts.filter(done).length;
  const answer = (question: string, value: Grade) =>
    link.act("grade", { draft: draft.id, question, answer: given(draft, question) === value ? null : value });

  return (
    <>
      <header class="tahi-header">
        <h2>Blind grading, as {coder}</h2>
        <SaveState link={link} />
        <span class="tahi-note" role="status">
          {graded} of {drafts.length} graded
        </span>
        <Button icon="left" label="Previous draft" disabled={!at} onClick={() => setPicked(drafts[at - 1]?.id)} />
        <span>Draft {at + 1}</span>
        <Button
          icon="right"
          label="Next draft"
          disabled={at === drafts.length - 1}
          onClick={() => setPicked(drafts[at + 1]?.id)}
        />
      </header>
      <Notices link={link} problem={problem || asked.error || ""} />
      <div class="tahi-grid" data-reading>
        <div class="tahi-column">
          <Panel name="Task">
            <Scroller key={draft.id} label="Instruction" className="tahi-instruction">
              {shown?.task}
            </Scroller>
          </Panel>
        </div>
        <div class="tahi-column">
          <Panel name="Draft">
            {shown ? (
              <DraftView key={draft.id} mode={shown.mode} text={shown.text} label="Text" />
            ) : (
              <Empty>Loading…</Empty>
            )}
          </Panel>
        </div>
        <div class="tahi-column">
          <Panel name="Grades">
            <div class="tahi-scroll">
              <div class="tahi-list">
                {draft.questions.map((question, index) => (
                  <fieldset key={question} class="tahi-item tahi-grade" aria-label={question}>
                    <span class="tahi-criterion">
                      {question} {!index && <span class="tahi-note">1 is poor, 5 is excellent</span>}
                    </span>
                    <div class="tahi-row">
                      {(index ? VERDICTS : SCALE).map(([value, word]) => (
                        <Button
                          key={value}
                          disabled={!shown}
                          pressed={given(draft, question) === value}
                          onClick={() => answer(question, value)}
                        >
                          {word}
                        </Button>
                      ))}
                    </div>
                  </fieldset>
                ))}
              </div>
            </div>
            <div class="tahi-adder">
              <Button kind={done(draft) ? "primary" : "plain"} disabled={!next} onClick={() => setPicked(next?.id)}>
                {graded === drafts.length ? "All graded" : "Next ungraded"}
              </Button>
            </div>
          </Panel>
        </div>
      </div>
    </>
  );
}
