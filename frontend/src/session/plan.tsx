import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { later, t } from "../language";
import { Button, Empty, Panel } from "../parts/controls";
import { Adder, Adding, Field, Form, Question } from "../parts/forms";
import { Icon, type IconName } from "../parts/icons";
import { Bin, Deleted } from "../parts/removal";
import { useKept, useOpener } from "../sync/hooks";
import type { Step } from "../types";
import { agentBusy, closed, type SessionProps } from "./shared";

type Direction = "up" | "down" | "out" | "in";

const MOVES: [Direction, IconName, string][] = [
  ["up", "up", later("Move up")],
  ["down", "down", later("Move down")],
  ["out", "left", later("Move out a level")],
  ["in", "right", later("Nest under the step above")],
];

const STATES: Record<string, [string, IconName]> = {
  pending: [later("To do"), "dot"],
  running: [later("Running"), "play"],
  done: [later("Done"), "tick"],
  stopped: [later("Stopped"), "stop"],
  failed: [later("Failed"), "cross"],
};

interface Wording {
  text: string;
  file: string;
}

/** The steps in reading order, each with its number ("2.1") and the moves open to it. */
function outline(steps: Step[], parent: string | null = null, prefix: number[] = []): Placed[] {
  const siblings = steps.filter((step) => step.parent === parent);
  return siblings.flatMap((step, index) => {
    const number = [...prefix, index + 1];
    const below = outline(steps, step.id, number);
    const can = { up: index > 0, down: index < siblings.length - 1, out: parent !== null, in: index > 0 };
    return [{ step, number, can }, ...below];
  });
}

interface Placed {
  step: Step;
  number: number[];
  can: Record<Direction, boolean>;
}

function StepItem({ step, number, can, ...props }: Placed & SessionProps) {
  const { link } = props;
  const [form, setForm] = useKept<Wording>(link, `step:${step.id}`);
  const editButton = useOpener(form !== undefined);
  const name = number.join(".");
  const [state, icon] = STATES[step.state] ?? [step.state, "dot"];

  // Moving an element in the page takes its focus away.
  const mover = useRef<Element | null>(null);
  useLayoutEffect(() => {
    if (mover.current instanceof HTMLElement && document.activeElement === document.body) mover.current.focus();
    mover.current = null;
  }, [name]);
  const move = (direction: Direction) => {
    mover.current = document.activeElement;
    link.act("move_step", { id: step.id, direction });
  };

  const close = () => setForm(undefined);
  const save = () => {
    if (!form?.text.trim()) return;
    link.act("rename_step", { id: step.id, text: form.text.trim(), file: form.file.trim() || null });
    close();
  };
  const keys = { onEnter: save, onEscape: close };

  return (
    <li class="tahi-item" aria-label={t("Step {number}", { number: name })} style={{ "--depth": number.length - 1 }}>
      {form ? (
        <Form onSave={save} onCancel={close} valid={form.text.trim() !== ""}>
          <Field
            label={t("Description")}
            value={form.text}
            onInput={(text) => setForm({ ...form, text })}
            {...keys}
            focus
          />
          <span class="tahi-note">{t("Writes to the file")}</span>
          <Field label={t("File")} value={form.file} onInput={(file) => setForm({ ...form, file })} {...keys} />
        </Form>
      ) : (
        <>
          <p class="tahi-step">
            <span class="tahi-ordinal">{name}</span>
            <span dir="auto">{step.description}</span>
          </p>
          <p class="tahi-note tahi-row">
            <span class="tahi-state" data-state={step.state}>
              <Icon name={icon} />
              {t(state)}
            </span>
            <span class="tahi-file">{step.file}</span>
            {step.file === props.view.file && <span class="tahi-tag">{t("Deliverable")}</span>}
          </p>
        </>
      )}
      {!form && !closed(props) && (
        <div class="tahi-tools">
          <Button
            icon="play"
            label={t("Run this step")}
            disabled={agentBusy(props)}
            onClick={() => link.act("trigger", { step: step.id })}
          />
          <Button
            icon="edit"
            label={t("Edit step")}
            buttonRef={editButton}
            onClick={() => setForm({ text: step.description, file: step.file })}
          />
          {MOVES.map(([way, arrow, label]) => (
            <Button key={way} icon={arrow} label={t(label)} disabled={!can[way]} onClick={() => move(way)} />
          ))}
          <Bin
            link={link}
            label={t("Delete step")}
            name="remove_step"
            undo="restore_step"
            id={step.id}
            text={step.description}
          />
        </div>
      )}
    </li>
  );
}

export function Plan(props: SessionProps) {
  const { link, view } = props;
  const [asking, setAsking] = useState(false);
  const opener = useOpener(asking);
  const replan = () => link.act("replan");
  const tools = !closed(props) && (
    <Button
      kind="quiet"
      icon="again"
      buttonRef={opener}
      disabled={agentBusy(props)}
      onClick={view.steps.length ? () => setAsking(true) : replan}
    >
      {view.steps.length ? t("Regenerate") : t("Generate")}
    </Button>
  );
  return (
    <Panel name="Plan" title={t("Plan")} tools={tools}>
      {asking && (
        <Question label={t("Regenerate the plan")} yes={t("Replace")} onYes={replan} onClose={() => setAsking(false)}>
          <p>{t("Replace these steps with a new plan from the agent?")}</p>
        </Question>
      )}
      <div class="tahi-scroll">
        {!view.steps.length && (
          <Empty>
            {t("The agent makes a plan when it starts.")} {!closed(props) && t("You can also write your own.")}
          </Empty>
        )}
        <ol class="tahi-list">
          {outline(view.steps).map((placed) => (
            <StepItem key={placed.step.id} {...placed} {...props} />
          ))}
          <Adding link={link} name="add_step" />
        </ol>
      </div>
      {!closed(props) && <Deleted link={link} undo="restore_step" />}
      {!closed(props) && <Adder link={link} name="add_step" label={t("Add a step")} />}
    </Panel>
  );
}
