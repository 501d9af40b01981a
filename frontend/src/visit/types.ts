/** The view that `tahi_nb.widgets.visit_page` sends. */
import type { OwnView } from "../own/widget";
import type { BenchView, Channel } from "../session/arm";
import type { Link } from "../sync/link";
import type { SessionView, Task } from "../types";

export type Answer = number | string | string[];

export interface Rule {
  item: string;
  op: "=" | "!=" | "<" | "<=" | ">" | ">=" | "between";
  values: (string | number)[];
}

export interface Item {
  id: string;
  kind: "likert" | "matrix" | "single" | "multiple" | "ranking" | "number" | "slider" | "text" | "instructions";
  text: string;
  /** The points of a rating. */
  values: number[];
  options: string[];
  low: string;
  high: string;
  least: number | null;
  most: number | null;
  step: number | null;
  required: boolean;
  /** It is shown if all rules of any one group hold. */
  show_if: Rule[][] | null;
}

export interface Trial extends Task {
  key: string;
  task: string;
  number: number;
  total: number;
  drafts: string[];
  modes: string[];
}

export interface VisitView {
  id: string;
  stage: string;
  /** Names the page, and is the target of its actions. */
  key: string;
  text: string;
  sessions: string[];
  /** They have consented, to this text or an earlier one. */
  agreed?: boolean;
  /** Their link still works. */
  open?: boolean;
  done?: number;
  total?: number;
  /** A half-filled form, and how often it has been saved. */
  kept?: unknown;
  revision?: number;
  /** No trial is ready: how many have failed, and whether drafts are on their way. */
  waiting?: { failed: number; trying: boolean };
  /** Trials that were not shown, because their drafts were the same. */
  identical?: number;
  previous?: SessionView["previous"];
  task?: BenchView;
  example?: Task;
  channels?: Channel[];
  shows_plan?: boolean;
  /** None of their tasks has an agent. */
  alone?: boolean;
  /** On a further try at a check: the items to correct, and the answers of the last try. */
  form?: { occasion: string; items: Item[]; wrong?: string[]; given?: Record<string, Answer> };
  widget?: OwnView;
  preview?: boolean;
  /** Between two sittings, the one that has ended, and the window for the next. */
  sitting?: number;
  sittings?: number;
  opens?: string;
  closes?: string | null;
  trial?: Trial;
  code?: string;
  return_to?: string;
  earlier_codes?: { code: string; url: string }[];
}

export interface PageProps {
  link: Link;
  view: VisitView;
}
