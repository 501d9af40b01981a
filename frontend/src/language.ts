/** The study's message catalogue. Each widget loads this module anew, so each has a language of its own. */
import type { ComponentChildren } from "preact";

export interface Language {
  tag: string;
  direction: "ltr" | "rtl";
  /** The plural form of each count below 200. */
  forms: number[];
  messages: Record<string, string[]>;
}

type Values = Record<string, string | number>;

const BLANK = /\{(\w+)\}/g;
const ENGLISH: Language = { tag: "en", direction: "ltr", forms: [], messages: {} };

export let language = ENGLISH;

export function setLanguage(next: Language | null | undefined): void {
  language = next?.tag ? next : ENGLISH;
}

function translations(message: string): string[] | undefined {
  return Object.hasOwn(language.messages, message) ? language.messages[message] : undefined;
}

function fill(template: string, values: Values): string {
  return template.replace(BLANK, (blank, name) => {
    const value = values[name] ?? blank;
    if (typeof value === "number") return value.toLocaleString(language.tag, { numberingSystem: "latn" });
    // Isolated, a file's name or an English quotation does not reorder the sentence round it.
    return language.direction === "rtl" ? `\u2068${value}\u2069` : value;
  });
}

/** Mark a literal in a table, for `t` to translate when it is drawn. */
export function later(message: string): string {
  return message;
}

/** Translate a literal, and fill its named blanks. Call it while drawing: the language is not known at import. */
export function t(message: string, values: Values = {}): string {
  return fill(translations(message)?.[0] ?? message, values);
}

/** The same for a sentence whose form depends on the count that fills `{n}`. */
export function tn(one: string, many: string, n: number, values: Values = {}): string {
  const forms = translations(one);
  const form = language.forms[n < 100 ? n : 100 + (n % 100)] ?? 0;
  return fill(forms?.[form] ?? forms?.at(-1) ?? (n === 1 ? one : many), { n, ...values });
}

/** The same with elements in its blanks. */
export function tx(message: string, values: Record<string, ComponentChildren>): ComponentChildren[] {
  const parts = (translations(message)?.[0] ?? message).split(BLANK);
  return parts.map((part, index) => (index % 2 ? values[part] : part));
}
