/** The views that `tahi_nb.widgets` sends. Times are milliseconds since the epoch. */
import type { Act, Attachment } from "./session/acts";

export type Actor = "agent" | "person";

export interface Step {
  id: string;
  description: string;
  file: string;
  parent: string | null;
  state: string;
}

export interface Version {
  id: string;
  actor: Actor;
  time: number;
  kept_beside: boolean;
  stopped: boolean;
  /** It ends at the length limit. */
  cut: boolean;
}

export interface Deliverable {
  name: string;
  /** The folder of `domains` that shows it. */
  mode: string;
  head: string;
  text: string;
  /** Counted as the rubric counts them. */
  words: number;
  versions: Version[];
  /** The agent stopped before the end of this text: it was told to, or it reached its length limit. */
  cut: "stopped" | "length" | null;
  /** What the current version of a figure changed, in plain words. */
  said: string[];
  /** How many of the person's versions can be undone, and redone. */
  undo: number;
  redo: number;
  /** The changes that the person accepted: the earlier version, the position in it, and the new words. */
  accepted: [string, number, string][];
}

export interface Entry {
  actor: Actor;
  text: string;
  quote: string;
  file: string;
  /** Which one is meant, where a comment's quote repeats. */
  place?: string;
  /** Which occurrence of the quote it is on in the current text, from 1. */
  occurrence?: number | null;
  act?: Act;
}

export interface Turn {
  id: string;
  status: string;
  error: string;
  stars: number | null;
  skipped: boolean;
  ratable: boolean;
}

export interface Evidence {
  channel: string;
  quote: string;
}

export interface Criterion {
  id: string;
  text: string;
  passed: boolean | null;
  reason: string;
  grader: string;
  graded: boolean;
  stale: boolean;
  why: string;
  evidence: Evidence[];
  read_as: string;
  terse: boolean;
  /** The person's correction, which is graded in place of `text`. */
  reading: string | null;
  new: boolean;
}

export interface Task {
  /** The end of the instruction, where it asks for something after a long source. */
  request: string;
  instruction: string;
}

export interface SessionView extends Task {
  id: string;
  title: string;
  number: number;
  total: number;
  finished: boolean;
  /** Why an editor is read-only in a session that is still open. The browser sets this. */
  locked?: string;
  ended: boolean;
  steps: Step[];
  /** The person began the deliverable themselves, so they may edit it in any arm. */
  alone: boolean;
  /** The file that counts as the deliverable. */
  file: string;
  files: Deliverable[];
  attachments?: Attachment[];
  thread: Entry[];
  turn: Turn | null;
  pending: string[];
  rubric: Criterion[];
  previous: { id: string; turn: Turn } | null;
}

export interface Activity {
  kind: "turn" | "check" | "update";
  label: string;
  text: string;
  /** The mode of the file that `text` is being written to. */
  mode: string | null;
  fraction: number | null;
}

/** A stretch of text that two versions share (`before` equals `after`, no actor), or a change. */
export interface Piece {
  before: string;
  after: string;
  actor: Actor | "both" | null;
}

export interface Line {
  id: string;
  text: string;
  evidence: Evidence[];
  pinned: boolean;
  supported: boolean;
  left_out: boolean;
}

export interface Skill {
  id: string;
  name: string;
  steps: string[];
  evidence: Evidence[];
  pinned: boolean;
  left_out: boolean;
}

export interface ContextView {
  id: string;
  memory: Line[];
  skills: Skill[];
}

export interface Update {
  version: number;
  by: string;
  status: "live" | "refused" | "failed" | "skipped";
  reason: string;
  losses: (number | null)[];
  guard: Guard | null;
  learnt_from: string;
  added: string[];
  removed: string[];
}

/** A number is null where it was not finite. */
export interface Guard {
  passed: boolean;
  reasons: string[];
  measures: Record<string, [number | null, number | null]>;
  trials: { instruction: string; accepted: string; before: string; after: string }[];
}

export interface VersionsView {
  id: string;
  name: string;
  version: number;
  updates: Update[];
}
