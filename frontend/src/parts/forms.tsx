import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../language";
import { useKept } from "../sync/hooks";
import type { Link } from "../sync/link";
import { Button } from "./controls";

interface FieldProps {
  label: string;
  value: string;
  onInput(value: string): void;
  /** Called on Enter. Shift+Enter makes a new line, and so does Enter where this is left out. */
  onEnter?(): void;
  onEscape?(): void;
  placeholder?: string;
  focus?: boolean;
  readOnly?: boolean;
}

/** A text box that grows with its text. */
export function Field({ label, value, onInput, onEnter, onEscape, placeholder, focus, readOnly }: FieldProps) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!focus || !box.current) return;
    box.current.focus();
    box.current.selectionStart = box.current.value.length;
  }, [focus]);
  const press = (event: KeyboardEvent) => {
    const handler = event.key === "Escape" ? onEscape : event.key === "Enter" && !event.shiftKey ? onEnter : undefined;
    if (!handler || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    handler();
  };
  return (
    <div class="tahi-field" data-text={value.slice(0, 2000)}>
      <textarea
        ref={box}
        rows={1}
        dir={value ? "auto" : undefined}
        aria-label={label}
        placeholder={placeholder}
        value={value}
        readOnly={readOnly}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={press}
      />
    </div>
  );
}

interface FormProps {
  onSave(): void;
  onCancel(): void;
  valid: boolean;
  save?: string;
  children: ComponentChildren;
}

export function Form({ onSave, onCancel, valid, save = t("Save"), children }: FormProps) {
  return (
    <div class="tahi-form">
      {children}
      <div class="tahi-row">
        <Button kind="primary" disabled={!valid} onClick={onSave}>
          {save}
        </Button>
        <Button kind="quiet" onClick={onCancel}>
          {t("Cancel")}
        </Button>
      </div>
    </div>
  );
}

interface TextFormProps {
  label: string;
  value: string;
  /** Gets `undefined` when the form closes. */
  onChange(value: string | undefined): void;
  onSave(text: string): void;
  save?: string;
  placeholder?: string;
  children?: ComponentChildren;
}

export function TextForm({ label, value, onChange, onSave, save, placeholder, children }: TextFormProps) {
  const close = () => onChange(undefined);
  const submit = () => {
    if (!value.trim()) return;
    onSave(value.trim());
    close();
  };
  return (
    <Form onSave={submit} onCancel={close} valid={value.trim() !== ""} save={save}>
      {children}
      <Field {...{ label, value, placeholder }} onInput={onChange} onEnter={submit} onEscape={close} focus />
    </Form>
  );
}

/** The box at the foot of a list that adds to it, through the action `name`. */
export function Adder({ link, name, label }: { link: Link; name: string; label: string }) {
  const [text = "", setText] = useKept<string>(link, name);
  const add = () => {
    if (!text.trim()) return;
    link.act(name, { text: text.trim() });
    setText(undefined);
  };
  return (
    <div class="tahi-adder">
      <Field label={label} placeholder={`${label}…`} value={text} onInput={setText} onEnter={add} />
      <Button icon="add" label={t("Add")} kind="plain" disabled={!text.trim()} onClick={add} />
    </div>
  );
}

/** What an `Adder` has sent and the kernel has not yet confirmed. */
export function Adding({ link, name }: { link: Link; name: string }) {
  return (
    <>
      {link.waiting(name).map(({ key, args }) => (
        <li key={key} class="tahi-item tahi-waiting" dir="auto">
          {String(args.text)}
        </li>
      ))}
    </>
  );
}

interface QuestionProps {
  label: string;
  yes: string;
  no?: string;
  disabled?: boolean;
  onYes(): void;
  onClose(): void;
  children: ComponentChildren;
}

/** A check before something that cannot be undone. The focus starts on the safe answer. */
export function Question({ label, yes, no = t("Cancel"), disabled, onYes, onClose, children }: QuestionProps) {
  const safe = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    safe.current?.focus({ preventScroll: true });
    safe.current?.closest(".tahi-question")?.scrollIntoView({ block: "nearest" });
  }, []);
  const agree = () => {
    onYes();
    onClose();
  };
  return (
    <div class="tahi-question" role="alertdialog" aria-label={label} onKeyDown={(e) => e.key === "Escape" && onClose()}>
      {children}
      <div class="tahi-row">
        <Button kind="primary" disabled={disabled} onClick={agree}>
          {yes}
        </Button>
        <Button buttonRef={safe} onClick={onClose}>
          {no}
        </Button>
      </div>
    </div>
  );
}
