/** CodeMirror, set up for a file's mode. */

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { Compartment, EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import { modeOf } from "../domains/mode";
import { t } from "../language";
import type { Deliverable, Entry } from "../types";

const lock = new Compartment();
const setMarks = StateEffect.define<DecorationSet>();

const commentMarks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, transaction) {
    for (const effect of transaction.effects) if (effect.is(setMarks)) return effect.value;
    return marks.map(transaction.changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});

const ownDirection = Decoration.line({ attributes: { dir: "auto" } });

/** Each line in sight takes the direction of its first letter. A line without letters keeps the page's. */
function directions({ state, viewport }: EditorView): DecorationSet {
  const starts = [];
  for (let at = viewport.from; at <= viewport.to; ) {
    const line = state.doc.lineAt(at);
    if (/\p{L}/u.test(line.text)) starts.push(ownDirection.range(line.from));
    at = line.to + 1;
  }
  return Decoration.set(starts);
}

const lineDirections = [
  EditorView.perLineTextDirection.of(true),
  ViewPlugin.define(
    (view) => ({
      lines: directions(view),
      update(update: ViewUpdate) {
        if (update.docChanged || update.viewportChanged) this.lines = directions(update.view);
      },
    }),
    { decorations: (plugin) => plugin.lines },
  ),
];

export function editorState(file: Deliverable, text: string, listen: (update: ViewUpdate) => void): EditorState {
  const { prose = false, markup, extensions = [] } = modeOf(file.mode);
  return EditorState.create({
    doc: text,
    extensions: [
      // Any other line ending stays as it is, so that opening a file never changes it.
      EditorState.lineSeparator.of("\n"),
      EditorView.clipboardInputFilter.of((pasted) => pasted.replace(/\r\n?/g, "\n")),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({
        "aria-label": t("Text of {file}", { file: file.name }),
        spellcheck: String(prose),
      }),
      EditorView.updateListener.of(listen),
      history(),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      commentMarks,
      markup ? EditorView.editorAttributes.of({ dir: "ltr" }) : lineDirections,
      extensions,
      lock.of([]),
    ],
  });
}

export function setReadOnly(editor: EditorView, readOnly: boolean): void {
  if (editor.state.readOnly !== readOnly) {
    editor.dispatch({ effects: lock.reconfigure(EditorState.readOnly.of(readOnly)) });
  }
}

/** Highlight each commented span that is still in the text. */
export function markComments(editor: EditorView, comments: Entry[]): void {
  const whole = editor.state.doc.toString();
  const marks = comments.flatMap(({ quote, text, occurrence }) => {
    let from = occurrence ? whole.indexOf(quote) : -1;
    for (let seen = 1; from >= 0 && seen < (occurrence ?? 0); seen++) from = whole.indexOf(quote, from + 1);
    if (from < 0) return [];
    return [Decoration.mark({ class: "tahi-commented", attributes: { title: text } }).range(from, from + quote.length)];
  });
  editor.dispatch({ effects: setMarks.of(Decoration.set(marks, true)) });
}

export function selectedText({ state }: EditorView): string {
  return state.sliceDoc(state.selection.main.from, state.selection.main.to).trim();
}

/** All that stands before `selectedText`. It tells the kernel which version and which occurrence that is. */
export function textBeforeSelection({ state }: EditorView): string {
  const { from, to } = state.selection.main;
  return state.sliceDoc(0, to - state.sliceDoc(from, to).trimStart().length);
}
