import { redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { modeOf, type Tab } from "../domains/mode";
import { DraftView } from "../domains/reading";
import { language, later, t, tn, tx } from "../language";
import { Button, Empty, focusPanel, Panel, Scroller } from "../parts/controls";
import { TextForm } from "../parts/forms";
import { Draft } from "../sync/draft";
import { useKept, useRedraw, useUniqueId } from "../sync/hooks";
import type { Deliverable as File } from "../types";
import { Changes } from "./changes";
import { editorState, markComments, selectedText, setReadOnly, textBeforeSelection } from "./editor";
import { agentBusy, closed, type SessionProps, StartButton } from "./shared";
import { Trouble } from "./trouble";

const CUT = { stopped: later("stopped part-way"), length: later("cut off at the length limit") };

interface DeliverableProps extends SessionProps {
  /** The workbench has the start button at its foot. */
  stacked?: boolean;
}

/** A draft for every file, shown or not, so that each keeps its undo history and goes on saving. */
function useDrafts(props: SessionProps): Map<string, Draft> {
  const { link, view } = props;
  const [drafts] = useState(() => new Map<string, Draft>());
  const redraw = useRedraw();
  const readOnly = closed(props);
  useLayoutEffect(() => {
    for (const file of view.files) {
      const draft = drafts.get(file.name) ?? new Draft(link, file, editorState.bind(null, file));
      drafts.set(file.name, draft);
      draft.onUpdate = redraw;
      draft.follow(file);
      setReadOnly(draft.editor, readOnly);
      markComments(
        draft.editor,
        view.thread.filter((entry) => entry.quote && entry.file === file.name),
      );
    }
    redraw();
  }, [view, readOnly]);
  useLayoutEffect(() => () => drafts.forEach((draft) => void draft.destroy()), []);
  return drafts;
}

interface TabsProps {
  id: string;
  tab: Tab;
  names: Partial<Record<Tab, string>>;
  unseen: boolean;
  onPick(tab: Tab): void;
}

function Tabs({ id, tab, names, unseen, onPick }: TabsProps) {
  const tabs = Object.keys(names) as Tab[];
  const press = (event: KeyboardEvent) => {
    const [index, last] = [tabs.indexOf(tab), tabs.length - 1];
    const [on, back] = language.direction === "rtl" ? ["ArrowLeft", "ArrowRight"] : ["ArrowRight", "ArrowLeft"];
    const next = { [on]: index < last ? index + 1 : 0, [back]: index ? index - 1 : last, Home: 0, End: last }[
      event.key
    ];
    if (next === undefined) return;
    event.preventDefault();
    onPick(tabs[next] as Tab);
    ((event.currentTarget as HTMLElement).children[next] as HTMLElement).focus();
  };
  return (
    <div class="tahi-tabs" role="tablist" aria-label={t("View")} onKeyDown={press}>
      {tabs.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === tab}
          aria-controls={id}
          tabIndex={name === tab ? 0 : -1}
          onClick={() => onPick(name)}
        >
          {t(names[name] ?? name)}
          {name === "Changes" && unseen && <span class="tahi-unseen" title={t("The agent has revised it")} />}
        </button>
      ))}
    </div>
  );
}

function Writing({ file, draft, ...props }: { file: File; draft: Draft } & SessionProps) {
  const { link } = props;
  const { editor } = draft;
  const { prose } = modeOf(file.mode);
  const [note, setNote] = useKept<{ quote: string; lead?: string; text: string }>(link, `comment:${file.name}`);
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => host.current?.replaceChildren(editor.dom), [editor]);

  const heard = (props.view as { has_agent?: boolean }).has_agent !== false; // a comment is for the agent
  const quote = heard ? selectedText(editor) : "";
  const open = !closed(props);
  const comment = () => open && quote && setNote({ quote, lead: textBeforeSelection(editor), text: note?.text ?? "" });
  const press = (event: KeyboardEvent) => {
    const modifier = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (modifier && event.altKey && event.code === "KeyM") comment();
    else if (modifier && !event.altKey && event.key === "s") draft.flush();
    else return;
    event.preventDefault();
  };
  const change = (text: string | undefined) => {
    setNote(note && text !== undefined ? { ...note, text } : undefined);
    if (text === undefined) editor.focus();
  };

  return (
    <>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: the keys come from the editor inside */}
      <div class="tahi-editor" data-mode={file.mode} data-source={!prose || undefined} ref={host} onKeyDown={press} />
      {note ? (
        <div class="tahi-commenting">
          <TextForm
            label={t("Comment")}
            placeholder={t("What should the agent do with this?")}
            save={t("Add comment")}
            value={note.text}
            onChange={change}
            onSave={(text) => link.act("comment", { ...note, text, file: file.name })}
          >
            <q dir="auto">{note.quote}</q>
          </TextForm>
        </div>
      ) : (
        <div class="tahi-foot">
          <span class="tahi-note">
            {prose ? tn("{n} word", "{n} words", file.words) : tn("{n} line", "{n} lines", editor.state.doc.lines)}
            {file.cut && ` · ${t(CUT[file.cut])}`}
          </span>
          {props.view.locked && <span class="tahi-note">{props.view.locked}</span>}
          {open && (
            <>
              {quote ? (
                <Button icon="comment" onClick={comment}>
                  {t("Comment on selection")}
                </Button>
              ) : (
                heard && <span class="tahi-note">{t("Select text to comment on it")}</span>
              )}
              <Button icon="undo" label={t("Undo")} disabled={!undoDepth(editor.state)} onClick={() => undo(editor)} />
              <Button icon="redo" label={t("Redo")} disabled={!redoDepth(editor.state)} onClick={() => redo(editor)} />
            </>
          )}
        </div>
      )}
    </>
  );
}

function WriteAlone(props: SessionProps) {
  const { link } = props;
  const begin = () => {
    focusPanel();
    if (agentBusy(props)) link.act("stop");
    link.act("write_alone");
  };
  return (
    <Button icon="edit" disabled={link.waiting("write_alone").length > 0} onClick={begin}>
      {t("Write it myself")}
    </Button>
  );
}

function BeforeFirstDraft({ stacked, ...props }: DeliverableProps) {
  const { activity } = props;
  const mode = activity?.kind === "turn" && activity.mode ? modeOf(activity.mode) : undefined;
  const streamed = mode && !mode.Canvas ? activity?.text : "";
  return (
    <>
      {streamed ? (
        <Scroller label={t("The draft so far")} className="tahi-page" follow>
          <p class={`${mode?.prose ? "tahi-prose" : "tahi-markup"} tahi-stream`} dir={mode?.markup ? "ltr" : "auto"}>
            {streamed}
          </p>
        </Scroller>
      ) : (
        <div class="tahi-centre">
          {closed(props) ? (
            <Empty>{t("This task was finished without a draft.")}</Empty>
          ) : agentBusy(props) ? (
            <Empty>{t("The agent is at work. Its draft will appear here.")}</Empty>
          ) : props.view.turn?.error ? (
            <Empty>
              {t("The agent could not write a draft. You can try again, write it yourself, or skip this task.")}
            </Empty>
          ) : (
            <>
              <h4>{t("Ready when you are")}</h4>
              <Empty>
                {t(
                  "Read the task, then start the agent. It writes a first draft, which you can send back until you are happy with it.",
                )}
              </Empty>
              {!stacked && <StartButton {...props} />}
            </>
          )}
        </div>
      )}
      {!closed(props) && (
        <div class="tahi-alone">
          <WriteAlone {...props} />
        </div>
      )}
    </>
  );
}

/** Says that the file on the screen is not the one that Finish stores. */
function WorkingFile({ name, onShow, ...props }: { name: string; onShow(): void } & SessionProps) {
  const { link, view } = props;
  const written = view.files.some((each) => each.name === view.file);
  const over = view.finished && !view.locked;
  const names = { file: <bdi>{name}</bdi>, deliverable: <b dir="auto">{view.file}</b> };
  return (
    <div class="tahi-notice" data-tone="unsure" role="status">
      <p>
        {written
          ? tx("{file} is a working file. The deliverable is {deliverable}.", names)
          : tx("{file} is a working file. The deliverable is {deliverable}, which is not written yet.", names)}
      </p>
      {written ? <Button onClick={onShow}>{t("Show it")}</Button> : !over && <WriteAlone {...props} />}
      {!over && (
        <Button onClick={() => link.act("set_deliverable", { file: name })}>
          {t("Make {file} the deliverable", { file: name })}
        </Button>
      )}
    </div>
  );
}

export function Deliverable({ stacked, ...props }: DeliverableProps) {
  const { link, view } = props;
  const drafts = useDrafts(props);
  const [picked, setPicked] = useState<string>();
  const [pickedTab, setTab] = useState<Tab>("Edit");
  const [seen, setSeen] = useState<string>();
  const [start, setStart] = useState<string>();
  const id = useUniqueId();

  // The deliverable is shown until the person picks one or works in one; a new file never displaces their typing.
  const named = (name?: string) => view.files.find((each) => each.name === name);
  const file = named(picked) ?? named(view.file) ?? view.files.at(-1);
  const draft = file && drafts.get(file.name);
  const mode = modeOf(file?.mode ?? "plain");
  const tab = pickedTab in mode.tabs ? pickedTab : "Edit";
  const revision = file?.versions.slice(1).findLast((version) => version.actor === "agent")?.id;
  useLayoutEffect(() => void (tab === "Changes" && setSeen(revision)), [tab, revision]);
  useLayoutEffect(() => {
    if (!view.alone) return;
    setPicked(view.file);
    const own = named(view.file);
    if (own && !own.text && modeOf(own.mode).Canvas) setTab("Preview");
  }, [view.alone]);
  if (!file) {
    return (
      <Panel name="Deliverable" title={t("Deliverable")}>
        <BeforeFirstDraft {...props} stacked={stacked} />
      </Panel>
    );
  }

  const readOnly = closed(props);
  const { Canvas, Compare = Changes } = mode;
  const open = (name: string, version?: string) => {
    setStart(version);
    setPicked(name);
    if (version) setTab("Changes");
  };
  const pick = (next: Tab) => {
    setStart(undefined);
    setTab(next);
  };
  const tools = (
    <>
      {view.files.length > 1 ? (
        <select aria-label={t("File")} value={file.name} onChange={(event) => open(event.currentTarget.value)}>
          {view.files.map(({ name }) => (
            <option key={name} value={name}>
              {name === view.file ? t("{file} (deliverable)", { file: name }) : name}
            </option>
          ))}
        </select>
      ) : (
        <span class="tahi-file">{file.name}</span>
      )}
      <Tabs id={id} tab={tab} names={mode.tabs} unseen={revision !== seen} onPick={pick} />
    </>
  );
  return (
    <Panel name="Deliverable" title={t("Deliverable")} tools={tools}>
      {file.name !== view.file && <WorkingFile name={file.name} onShow={() => open(view.file)} {...props} />}
      {view.files.map((each) => {
        const its = drafts.get(each.name);
        return (
          its && (
            <Trouble
              key={each.name}
              link={link}
              file={each}
              draft={its}
              onCompare={(version) => open(each.name, version)}
            />
          )
        );
      })}
      {draft && (
        <div
          key={file.name}
          id={id}
          class="tahi-body"
          role="tabpanel"
          aria-label={t(mode.tabs[tab] ?? tab)}
          onFocusIn={() => setPicked(file.name)}
        >
          {tab === "Edit" && Canvas && (
            <Canvas
              {...{ link, file, draft, readOnly }}
              thread={view.thread}
              locked={view.locked}
              onCompare={(version) => open(file.name, version)}
            />
          )}
          {tab === (Canvas ? "Preview" : "Edit") && <Writing file={file} draft={draft} {...props} />}
          {tab === "Preview" && !Canvas && <DraftView mode={file.mode} text={draft.text} label={t("Rendered text")} />}
          {tab === "Changes" && <Compare key={start} {...{ start, link, file, draft, readOnly }} />}
        </div>
      )}
    </Panel>
  );
}
