/** The live figure, for a person who knows no HTML. */

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { later, t } from "../../language";
import { Button, Empty } from "../../parts/controls";
import { TextForm } from "../../parts/forms";
import { useKept, useRedraw, useUniqueId } from "../../sync/hooks";
import type { Link } from "../../sync/link";
import type { Deliverable } from "../../types";
import type { CanvasProps } from "../mode";
import { Editing, FIGURE_ACTIONS } from "./editing";
import { Overlay } from "./overlay";
import { Tools } from "./tools";
import type { Figure } from "./types";
import { FigureView, ScriptedView, type Shown } from "./view";

const KEYS = later(
  "Page Down and Page Up go from part to part. Enter goes inside a group or retypes a text, and Escape goes out to the group. Arrows move the part, further with Shift. Plus and minus resize it, and Alt with an arrow stretches it. Delete removes it, and Control Z undoes.",
);

/** Words for a part that are still in their box. They name their own version, so they outlast a reload or a revision. */
interface Note {
  kind: "retype" | "comment";
  part: string;
  name: string;
  base: string;
  text: string;
}

/** The current version, fetched whenever no edit is on its way. */
function useFigure(link: Link, file: Deliverable, editing: Editing) {
  const [figure, setFigure] = useState<Figure>();
  const [error, setError] = useState("");
  const { busy } = editing;
  useEffect(() => {
    let wanted = !busy && (figure?.version !== file.head || editing.touched);
    if (!wanted) return;
    link.ask<Figure>("version", { version: file.head }).then(
      (next) => {
        if (!wanted || editing.busy) return;
        setFigure(next);
        setError("");
      },
      (reason: Error) => wanted && setError(reason.message),
    );
    return () => {
      wanted = false;
    };
  }, [link, file.head, busy]);
  return { figure, error };
}

/** How many steps there will be to undo and to redo, once the waiting actions are through. */
function depths(link: Link, file: Deliverable): { undo: number; redo: number } {
  let { undo, redo } = file;
  for (const { name } of link.waiting(...FIGURE_ACTIONS).filter(({ args }) => args.file === file.name)) {
    [undo, redo] = name === "undo" ? [undo - 1, redo + 1] : [undo + 1, name === "redo" ? redo - 1 : 0];
  }
  return { undo, redo };
}

export function FigureEditor({ link, file, thread, draft, readOnly, locked, onCompare }: CanvasProps) {
  const [editing] = useState(() => new Editing(link, file.name));
  const { figure, error } = useFigure(link, file, editing);
  const [shown, setShown] = useState<Shown>();
  const [note, setNote] = useKept<Note>(link, `figure:${file.name}`);
  const [actualSize, setActualSize] = useState(false);
  const [running, setRunning] = useState(false);
  const surface = useRef<HTMLDivElement>(null);
  const help = useUniqueId();
  editing.onUpdate = useRedraw();
  useLayoutEffect(() => {
    window.addEventListener("pagehide", editing.finish);
    return () => {
      window.removeEventListener("pagehide", editing.finish);
      editing.finish();
    };
  }, [editing]);

  const retyping = note?.kind === "retype" && note.part;
  useLayoutEffect(() => {
    if (retyping) surface.current?.closest(".tahi-body")?.querySelector("textarea")?.select();
  }, [retyping]);

  const scene = figure && shown && !readOnly && !running ? editing.look(figure, shown.page) : undefined;
  const { selected } = editing;
  const steps = depths(link, file);

  const save = (text: string) => {
    if (!note) return;
    const { kind, part, base } = note;
    if (kind === "retype" && base === figure?.version && part === selected?.id) editing.change({ text });
    else link.act(kind === "retype" ? "edit_figure" : "comment_on", { part, base, text, file: file.name });
  };
  const write = (kind: Note["kind"]) => {
    const part = editing.selected;
    if (!part || !figure) return;
    editing.finish();
    // Words that are already in the box are never replaced.
    const typed = note?.text.trim() && note.text !== scene?.part(note.part)?.text;
    const text = kind === "retype" ? part.text : "";
    if (typed) surface.current?.closest(".tahi-body")?.querySelector("textarea")?.focus();
    else setNote({ kind, part: part.id, name: part.name, base: figure.version, text });
  };
  const type = (text: string | undefined) => {
    setNote(note && text !== undefined ? { ...note, text } : undefined);
    if (text === undefined) surface.current?.focus({ preventScroll: true });
  };
  const press = (event: KeyboardEvent) => {
    const modifier = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (!modifier || readOnly || (event.target as Element).matches("textarea, [type=number]")) return;
    const key = event.key.toLowerCase();
    const name = key === "y" || (key === "z" && event.shiftKey) ? "redo" : key === "z" ? "undo" : undefined;
    editing.finish();
    if (event.altKey && event.code === "KeyM") write("comment");
    else if (!name) return;
    else if (depths(link, file)[name] > 0) editing.history(name);
    event.preventDefault();
  };

  const last = file.versions.at(-1);
  const scripted = /<script(?![^>]*json)/i.test(file.text);
  const hint = readOnly
    ? ""
    : matchMedia("(pointer: coarse)").matches
      ? t("Tap a part to select it, then drag it or use the buttons.")
      : t("Click a part, then drag it. Double-click a text to retype it.");
  const stripped = scripted && figure && !figure.scripts && t("This page has scripts, which do not run here.");
  const said =
    locked || file.said.join("; ") || (file.cut && t("The agent did not finish this figure.")) || stripped || hint;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the keys come from the controls inside
    <div class="tahi-body" onKeyDown={press} onFocusOut={editing.finish} aria-busy={figure?.version !== file.head}>
      {last?.kept_beside && last.actor === "person" && !draft.conflict && (
        <div class="tahi-notice" data-tone="unsure" role="alert">
          <p>{t("That part had changed by the time your edit arrived. Your version is kept beside this one.")}</p>
          <Button onClick={() => onCompare(last.id)}>{t("Compare")}</Button>
        </div>
      )}
      {scene && <Tools {...{ editing, scene }} onRetype={() => write("retype")} onComment={() => write("comment")} />}
      {error && <p role="alert">{error}</p>}
      {running ? (
        <ScriptedView text={file.text} label={t("{file}, with its scripts", { file: file.name })} />
      ) : (
        <FigureView
          text={figure?.page ?? file.text}
          label={file.name}
          {...{ actualSize }}
          edition={figure}
          onShown={setShown}
        >
          {scene && shown && (
            <Overlay
              {...{ editing, scene, shown, help, surface }}
              comments={thread.filter((entry) => entry.quote && entry.file === file.name)}
              onRetype={() => write("retype")}
            />
          )}
          {figure?.parts.length === 1 && (
            <Empty>{t("There is nothing to see in this figure. Ask the agent for another.")}</Empty>
          )}
        </FigureView>
      )}
      <span id={help} hidden>
        {t(KEYS)}
      </span>
      <span class="tahi-hidden" role="status">
        {selected && t("Selected: {part}", { part: selected.name })}
      </span>
      {note && !readOnly ? (
        <div class="tahi-commenting">
          <TextForm
            key={`${note.kind}:${note.part}`}
            label={note.kind === "retype" ? t("New text") : t("Comment")}
            placeholder={note.kind === "retype" ? undefined : t("What should the agent do with this?")}
            save={note.kind === "retype" ? t("Change text") : t("Add comment")}
            value={note.text}
            onChange={type}
            onSave={save}
          >
            <span class="tahi-note tahi-clip">
              {note.kind === "retype"
                ? t("Retype the {part}", { part: note.name })
                : t("Comment on the {part}", { part: note.name })}
            </span>
          </TextForm>
        </div>
      ) : (
        <div class="tahi-foot">
          <span class="tahi-note tahi-clip" role="status" aria-label={t("Last change")} title={`${said}\n\n${t(KEYS)}`}>
            {said.charAt(0).toUpperCase() + said.slice(1)}
          </span>
          {scripted && figure?.scripts && (
            <Button kind="quiet" icon="play" pressed={running} onClick={() => setRunning(!running)}>
              {t("Run scripts")}
            </Button>
          )}
          <Button
            icon="zoom"
            label={t("Actual size")}
            pressed={actualSize}
            onClick={() => setActualSize(!actualSize)}
          />
          {!readOnly && (
            <>
              <Button icon="undo" label={t("Undo")} disabled={steps.undo < 1} onClick={() => editing.history("undo")} />
              <Button icon="redo" label={t("Redo")} disabled={steps.redo < 1} onClick={() => editing.history("redo")} />
            </>
          )}
        </div>
      )}
    </div>
  );
}
