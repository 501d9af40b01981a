/** The view that `tahi_nb.widgets.visit` sends. */
import type { BenchView, Channel } from "../session/arm";
import type { Link } from "../sync/link";
import type { SessionView, Task } from "../types";

export interface Item {
  id: string;
  text: string;
  /** Empty for free text. */
  values: number[];
  low: string;
  high: string;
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
  form?: { name: string; occasion: string; items: Item[] };
  trial?: Trial;
  code?: string;
  return_to?: string;
}

export interface PageProps {
  link: Link;
  view: VisitView;
}
