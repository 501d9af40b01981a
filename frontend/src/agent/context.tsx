import { useState } from "preact/hooks";
import { t } from "../language";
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
        <Button icon="pin" label={t("Pin")} pressed={item.pinned} onClick={onPin} />
        <Button icon="edit" label={t("Edit")} buttonRef={editButton} onClick={onEdit} />
        <Bin link={link} label={t("Remove")} name="forget" id={item.id} {...about} />
      </div>
      {item.left_out && <p class="tahi-note">{t("Not in use: memory is full. Pin it, or remove another line.")}</p>}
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
        <p class="tahi-criterion">
          <span dir="auto">{line.text}</span>
        </p>
      ) : (
        <TextForm
          label={t("Memory line")}
          value={text}
          onChange={setText}
          onSave={(text) => text !== line.text && link.act("edit_line", { id, text })}
        />
      )}
      {!line.supported && !line.pinned && (
        <p class="tahi-note">{t("Not in use: too little evidence. Pin it to use it.")}</p>
      )}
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
        label={t("Name")}
        placeholder={t("Name")}
        value={form.name}
        onInput={(name) => onChange({ ...form, name })}
        onEnter={save}
        onEscape={close}
        focus
      />
      <Field
        label={t("Steps, one a line")}
        placeholder={t("Steps, one a line")}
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
          <p class="tahi-criterion">
            <span dir="auto">{skill.name}</span>
          </p>
          <ol class="tahi-procedure" dir="auto">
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
        {t("Download as Markdown")}
      </Button>
    </>
  );
}

export function Context({ link, view }: { link: Link; view: Omit<ContextView, "id"> }) {
  const [form, setForm] = useKept<Wording>(link, "skill");
  const opener = useOpener(form !== undefined);
  return (
    <div class="tahi-pair">
      <Panel name="Memory" title={t("Memory")}>
        <div class="tahi-scroll">
          {!view.memory.length && <Empty>{t("Nothing yet. Lines here tell the agent what you prefer.")}</Empty>}
          <ul class="tahi-list">
            {view.memory.map((line) => (
              <LineItem key={line.id} link={link} line={line} />
            ))}
            <Adding link={link} name="remember" />
          </ul>
        </div>
        <Deleted link={link} undo="restore_line" />
        <Adder link={link} name="remember" label={t("Add something to remember")} />
      </Panel>
      <Panel name="Skills" title={t("Skills")}>
        <div class="tahi-scroll">
          {!view.skills.length && (
            <Empty>{t("Nothing yet. A skill is a way of doing one kind of task, step by step.")}</Empty>
          )}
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
              {t("Add a skill")}
            </Button>
          )}
        </div>
      </Panel>
    </div>
  );
}
