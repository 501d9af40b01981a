import type { ComponentChildren, Ref } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { later, t } from "../language";
import type { Activity, Evidence, Task } from "../types";
import { Icon, type IconName } from "./icons";

interface ButtonProps {
  onClick(event: MouseEvent): void;
  children?: ComponentChildren;
  icon?: IconName;
  /** The name of a button that shows only its icon, or a fuller name for one that is repeated. */
  label?: string;
  kind?: "primary" | "quiet" | "plain";
  disabled?: boolean;
  pressed?: boolean;
  buttonRef?: Ref<HTMLButtonElement>;
}

/** A disabled button stays focusable, so that the keyboard does not lose its place when one turns off. */
export function Button({ onClick, children, icon, label, kind, disabled, pressed, buttonRef }: ButtonProps) {
  return (
    <button
      type="button"
      ref={buttonRef}
      class={`tahi-button tahi-${kind ?? (children ? "plain" : "quiet")}${children ? "" : " tahi-square"}`}
      aria-label={label}
      title={children ? undefined : label}
      aria-disabled={disabled}
      aria-pressed={pressed}
      onClick={(event) => disabled || onClick(event)}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface PanelProps {
  /** Its name in English, which also gives its class. */
  name: string;
  /** Its name as shown, where that is translated. */
  title?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ name, title = name, tools, children }: PanelProps) {
  return (
    <section class={`tahi-panel tahi-${name.toLowerCase()}`} aria-label={title} tabIndex={-1}>
      <div class="tahi-bar">
        <h3>{title}</h3>
        {tools}
      </div>
      {children}
    </section>
  );
}

/** Keep the focus in the panel when the control that has it is about to go. */
export function focusPanel(): void {
  document.activeElement?.closest<HTMLElement>(".tahi-panel, .tahi")?.focus({ preventScroll: true });
}

interface ScrollerProps {
  label: string;
  children: ComponentChildren;
  className?: string;
  /** Stay at the end as content grows, unless the person has scrolled up. */
  follow?: boolean;
}

export function Scroller({ label, children, className = "", follow }: ScrollerProps) {
  const box = useRef<HTMLElement>(null);
  const atEnd = useRef(true);
  const toEnd = () => {
    if (follow && atEnd.current && box.current) box.current.scrollTop = box.current.scrollHeight;
  };
  useLayoutEffect(toEnd);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(toEnd);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  const note = ({ currentTarget: at }: { currentTarget: HTMLElement }) => {
    atEnd.current = at.scrollHeight - at.scrollTop - at.clientHeight < 48;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to reach a region in order to scroll it
    <section class={`tahi-scroll ${className}`} aria-label={label} tabIndex={0} ref={box} onScroll={note}>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="tahi-empty">{children}</p>;
}

interface ProgressProps {
  activity: Pick<Activity, "label" | "fraction"> & { seconds?: number };
}

export function clock(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

export function Progress({ activity: { label, fraction, seconds } }: ProgressProps) {
  return (
    <div class="tahi-progress">
      <span class="tahi-spinner" />
      <span role="status">{t(label)}…</span>
      {seconds !== undefined && <span role="timer">{clock(seconds)}</span>}
      {fraction !== null && <progress value={fraction} max={1} aria-label={t(label)} />}
    </div>
  );
}

export function TaskText({ task: { request, instruction } }: { task: Task }) {
  return (
    <>
      {request && (
        <p class="tahi-request" dir="auto">
          {request}
        </p>
      )}
      <div dir="auto">{instruction}</div>
    </>
  );
}

export type Tone = "pass" | "fail" | "unsure" | "open";

export const VERDICTS: Record<Tone, [string, IconName]> = {
  pass: [later("Pass"), "tick"],
  fail: [later("Fail"), "cross"],
  unsure: [later("Unsure"), "unsure"],
  open: [later("Not checked"), "dot"],
};

export function toneOf(passed: boolean | null): Tone {
  return passed === null ? "unsure" : passed ? "pass" : "fail";
}

export function Verdict({ tone }: { tone: Tone }) {
  const [word, icon] = VERDICTS[tone];
  return (
    <span class="tahi-verdict" data-tone={tone}>
      <Icon name={icon} />
      {t(word)}
    </span>
  );
}

export const CHANNELS: Record<string, string> = {
  plan: later("Plan"),
  deliverable: later("Edit"),
  message: later("Message"),
  rubric: later("Rubric"),
};

export function EvidenceList({ evidence }: { evidence: Evidence[] }) {
  if (!evidence.length) return null;
  return (
    <details>
      <summary>{t("Evidence ({number})", { number: evidence.length })}</summary>
      <ul class="tahi-evidence">
        {evidence.map(({ channel, quote }, index) => (
          <li key={index}>
            <b>{t(CHANNELS[channel] ?? channel)}:</b> <bdi>{quote}</bdi>
          </li>
        ))}
      </ul>
    </details>
  );
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}
