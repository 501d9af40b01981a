/** What a form's entries amount to. The study checks all of it again: this only lets the page say so sooner. */
import { language, t, tn } from "../language";
import type { Answer, Item, Rule } from "./types";

/** As entered: a number is still the text that was typed. */
export type Entries = Record<string, Answer | undefined>;

export interface Reading {
  item: Item;
  entry?: Answer;
  answer?: Answer;
  problem?: string;
}

const EASTERN_DIGITS = /[٠-٩۰-۹]/g;

export function numeral(value: number): string {
  return value.toLocaleString(language.tag, { maximumFractionDigits: 10, useGrouping: false });
}

/** With either decimal mark. 1,000 is not read as one in a language where it is a thousand. */
function typedNumber(text: string): number {
  const plain = text
    .normalize("NFKC")
    .replace(EASTERN_DIGITS, (digit) => String(digit.charCodeAt(0) % 16))
    .replace("٫", ".")
    .replace("−", "-")
    .trim();
  const separator = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/.exec(plain)?.[1];
  if (separator && (1e6).toLocaleString(language.tag).includes(separator)) return Number.NaN;
  return /^[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)$/.test(plain) ? Number(plain.replace(",", ".")) : Number.NaN;
}

export function limitsOf({ kind, least, most }: Item): string | undefined {
  const [low, high] = [least, most].map((limit) => (limit === null ? "" : numeral(limit))) as [string, string];
  if (kind === "multiple") {
    if (low && high) return low === high ? t("Choose {low}.", { low }) : t("Choose {low} to {high}.", { low, high });
    if (low) return t("Choose at least {low}.", { low });
    return high ? t("Choose up to {high}.", { high }) : t("Choose all that apply.");
  }
  if (low && high) return t("Enter a number from {low} to {high}.", { low, high });
  if (low) return t("Enter a number of at least {low}.", { low });
  return high ? t("Enter a number of at most {high}.", { high }) : undefined;
}

function problemWith(item: Item, answer: Answer): string | undefined {
  const { kind, least, most, step, options } = item;
  const outside = (value: number) => value < (least ?? value) || value > (most ?? value);
  if (Array.isArray(answer)) {
    const left = options.length - answer.length;
    if (kind === "ranking") return left ? tn("Rank {n} more.", "Rank {n} more.", left) : undefined;
    return outside(answer.length) ? limitsOf(item) : undefined;
  }
  if (kind !== "number" || typeof answer !== "number") return undefined;
  if (Number.isNaN(answer)) return t("Enter a number in digits, without a thousands separator.");
  if (outside(answer)) return limitsOf(item);
  const steps = step ? (answer - (least ?? 0)) / step : 0;
  if (!step || Math.abs(steps - Math.round(steps)) < 1e-6) return undefined;
  return step === 1 ? t("Enter a whole number.") : t("Enter a number in steps of {step}.", { step: numeral(step) });
}

function holds({ op, values }: Rule, answer: Answer | undefined): boolean {
  if (answer === undefined) return false;
  if (op === "=" || op === "!=") return [answer].flat().some((each) => values.includes(each)) === (op === "=");
  const [given, first, last] = [Number(answer), Number(values[0]), Number(values.at(-1))];
  const between = first <= given && given <= last;
  return { "<": given < first, "<=": given <= first, ">": given > first, ">=": given >= first, between }[op];
}

/** The items that are shown, each of which has seen the answers above it. */
export function read(items: Item[], entries: Entries): Reading[] {
  const sound = new Map<string, Answer>();
  return items.flatMap((item): Reading[] => {
    if (item.show_if && !item.show_if.some((all) => all.every((rule) => holds(rule, sound.get(rule.item))))) return [];
    const entry = Object.hasOwn(entries, item.id) ? entries[item.id] : undefined;
    if (entry === undefined || !String(entry).trim()) {
      return [{ item, entry, problem: item.required ? t("This question needs an answer.") : undefined }];
    }
    const answer = item.kind === "number" && typeof entry === "string" ? typedNumber(entry) : entry;
    const problem = problemWith(item, answer);
    if (!problem) sound.set(item.id, answer);
    return [{ item, entry, answer, problem }];
  });
}
