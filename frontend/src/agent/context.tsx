import { useState } from "preact/hooks";
import { Button, Empty, EvidenceList, Panel } from "../parts/controls";
import { Adder, Adding, Field, Form, TextForm } from "../parts/forms";
import { Bin, Deleted } from "../parts/removal";
import { useKept, useOpener } from "../sync/hooks";
import type { Link } from "../sync/link";
import type { ContextView, Line, Skill } from "../types";

interface ToolsProps {
  link: Link;
  item: Line | Skill;
  editing: boolean;
  onEdit(): void;
  onPin(): void;
}

function Tools({ link, item, editing, onEdit, onPin }: ToolsProps) {
  const editButton = useOpener(editing);
  const about = "name" in item ? { undo: "restore_skill", text: item.name } : { undo: "restore_line", text: item.text };
  if (editing) return null;
  return (
    <>
      <div class="tahi-tools tahi-corner">
        <Button icon="pin" label="Pin" pressed={item.pinned} onClick={onPin} />
        <Button icon="edit" label="Edit" buttonRef={editButton} onClick={onEdit} />
        <Bin link={link} label="Remove" name="forget" id={item.id} {...about} />
      </div>
      <EvidenceList evidence={item.evidence} />
    </>
  );
}

function LineItem({ link, line }: { link: Link; line: Line }) {
  const { id } = line;
  const [text, setText] = useKept<string>(link, `line:${id}`);
  return (
    <li class="tahi-item" aria-label={line.text}>
      {text === undefined ? (
        <p class="tahi-criterion">{line.text}</p>
      ) : (
        <TextForm
          label="Memory line"
          value={text}
          onChange={setText}
          onSave={(text) => link.act("edit_line", { id, text })}
        />
      )}
      {!line.supported && !line.pinned && <p class="tahi-note">Not in use: too little evidence. Pin it to use it.</p>}
      <Tools
        link={link}
        item={line}
        editing={text !== undefined}
        onEdit={() => setText(line.text)}
        onPin={() => link.act("edit_line", { id, pinned: !line.pinned })}
      />
    </li>
  );
}

interface Wording {
  name: string;
  text: string;
}

interface SkillFormProps {
  link: Link;
  id: string | null;
  form: Wording;
  onChange(form: Wording | undefined): void;
}

function SkillForm({ link, id, form, onChange }: SkillFormProps) {
  const valid = form.name.trim() !== "" && form.text.trim() !== "";
  const close = () => onChange(undefined);
  const save = () => {
    if (!valid) return;
    link.act("edit_skill", { id, name: form.name.trim(), text: form.text });
    close();
  };
  return (
    <Form onSave={save} onCancel={close} valid={valid}>
      <Field
        label="Name"
        placeholder="Name"
        value={form.name}
        onInput={(name) => onChange({ ...form, name })}
        onEnter={save}
        onEscape={close}
        focus
      />
      <Field
        label="Steps, one a line"
        placeholder="Steps, one a line"
        value={form.text}
        onInput={(text) => onChange({ ...form, text })}
        onEscape={close}
      />
    </Form>
  );
}

function SkillItem({ link, skill }: { link: Link; skill: Skill }) {
  const [form, setForm] = useKept<Wording>(link, `skill:${skill.id}`);
  return (
    <li class="tahi-item" aria-label={skill.name}>
      {form ? (
        <SkillForm link={link} id={skill.id} form={form} onChange={setForm} />
      ) : (
        <>
          <p class="tahi-criterion">{skill.name}</p>
          <ol class="tahi-procedure">
            {skill.steps.map((step, index) => (
              <li key={index}>{step}</li>
            ))}
          </ol>
        </>
      )}
      <Tools
        link={link}
        item={skill}
        editing={form !== undefined}
        onEdit={() => setForm({ name: skill.name, text: skill.steps.join("\n") })}
        onPin={() => link.act("edit_skill", { id: skill.id, pinned: !skill.pinned })}
      />
    </li>
  );
}

export function Download({ link }: { link: Link }) {
  const [error, setError] = useState("");
  const save = (text: string) => {
    const href = URL.createObjectURL(new Blob([text], { type: "text/markdown" }));
    Object.assign(document.createElement("a"), { href, download: "memory-and-skills.md" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    setError("");
  };
  const download = () => link.ask<string>("export").then(save, (reason: Error) => setError(reason.message));
  return (
    <>
      {error && <span role="alert">{error}</span>}
      <Button icon="download" onClick={download}>
        Download as Markdown
      </Button>
    </>
  );
}

export function Context({ link, view }: { link: Link; view: ContextView }) {
  const [form, setForm] = useKept<Wording>(link, "skill");
  const opener = useOpener(form !== undefined);
  return (
    <div class="tahi-pair">
      <Panel name="Memory">
        <div class="tahi-scroll">
          {!view.memory.length && <Empty>Nothing yet. Lines here tell the agent what you prefer.</Empty>}
          <ul class="tahi-list">
            {view.memory.map((line) => (
              <LineItem key={line.id} link={link} line={line} />
            ))}
            <Adding link={link} name="remember" />
          </ul>
        </div>
        <Deleted link={link} undo="restore_line" />
        <Adder link={link} name="remember" label="Add something to remember" />
      </Panel>
      <Panel name="Skills">
        <div class="tahi-scroll">
          {!view.skills.length && <Empty>Nothing yet. A skill is a way of doing one kind of task, step by step.</Empty>}
          <ul class="tahi-list">
            {view.skills.map((skill) => (
              <SkillItem key={skill.id} link={link} skill={skill} />
            ))}
          </ul>
        </div>
        <Deleted link={link} undo="restore_skill" />
        <div class="tahi-adder">
          {form ? (
            <SkillForm link={link} id={null} form={form} onChange={setForm} />
          ) : (
            <Button icon="add" buttonRef={opener} onClick={() => setForm({ name: "", text: "" })}>
              Add a skill
            </Button>
          )}
        </div>
      </Panel>
    </div>
  );
}
