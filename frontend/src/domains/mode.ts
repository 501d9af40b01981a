/** How one kind of deliverable is shown. A folder here with a `mode.tsx` is a mode, and `Editor.mode` names it. */
import type { Extension } from "@codemirror/state";
import type { ComponentChildren, ComponentType } from "preact";
import type { Draft } from "../sync/draft";
import type { Link } from "../sync/link";
import type { Deliverable, Entry } from "../types";

export type Tab = "Edit" | "Preview" | "Changes";

export interface ChangesProps {
  link: Link;
  file: Deliverable;
  draft: Draft;
  readOnly: boolean;
  /** The version to compare from at first, in place of the one that the agent last revised. */
  start?: string;
}

export interface CanvasProps {
  link: Link;
  file: Deliverable;
  thread: Entry[];
  draft: Draft;
  readOnly: boolean;
  locked?: string;
  onCompare(version: string): void;
}

export interface Mode {
  /** The name of each tab that it has, marked with `later`. */
  tabs: Partial<Record<Tab, string>>;
  /** A version as it reads. */
  Reading: ComponentType<{ text: string; label: string }>;
  /** Set in the page's own font, spell-checked, and counted in words. */
  prose?: boolean;
  /** A formal language, which runs left to right whatever words it quotes. */
  markup?: boolean;
  /** What the text editor gains. */
  extensions?: Extension;
  /** Colours for the consecutive stretches of one text. */
  paint?(stretches: string[]): ComponentChildren[];
  /** Edits the deliverable as it is drawn. It takes the first tab, and the source the second. */
  Canvas?: ComponentType<CanvasProps>;
  /** Compares two versions, in place of their changes in line. */
  Compare?: ComponentType<ChangesProps>;
}

declare const require: (path: string) => { mode: Mode };

/** The bundler takes in every file that this pattern matches. A name that has no folder is shown as plain text. */
export function modeOf(name: string): Mode {
  try {
    return require(`./${name}/mode.tsx`).mode;
  } catch {
    return require("./plain/mode.tsx").mode;
  }
}

/** Both sides of each piece of a difference, in the mode's colours. */
export function painted(name: string, pieces: { before: string; after: string }[]) {
  const paint = modeOf(name).paint ?? ((stretches: string[]) => stretches);
  return { before: paint(pieces.map((piece) => piece.before)), after: paint(pieces.map((piece) => piece.after)) };
}
