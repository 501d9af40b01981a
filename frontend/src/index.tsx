/** The one module behind every widget. The `screen` trait says which to draw. */
import type { AnyModel, RenderProps } from "@anywidget/types";
import { type ComponentChildren, render } from "preact";
import { useRef, useState } from "preact/hooks";
import "./styles/index.css";
import { Context, Download } from "./agent/context";
import { AdaptNow, Versions } from "./agent/versions";
import { type Language, language, setLanguage, t } from "./language";
import { Monitor, type MonitorView } from "./monitor/monitor";
import { useKeptFocus } from "./parts/focus";
import { Notices, SaveState } from "./parts/status";
import { Research } from "./replay/research";
import { type BenchView, through } from "./session/arm";
import { Deliverable } from "./session/deliverable";
import { Messages } from "./session/messages";
import { Plan } from "./session/plan";
import { Rubric } from "./session/rubric";
import { Workbench } from "./session/workbench";
import { noteCopy } from "./sync/clipboard";
import { useLink, useTrait } from "./sync/hooks";
import type { Activity, ContextView, VersionsView } from "./types";
import type { VisitView } from "./visit/types";
import { Visit } from "./visit/visit";
import { WizardConsole, type WizardView } from "./wizard/console";

type View = BenchView & ContextView & VersionsView;

function Screen({ model, view, arrived }: { model: AnyModel; view: View; arrived: boolean }) {
  const link = useLink(model, view.id);
  const activity = useTrait<Activity | null>(model, "activity");
  const problem = useTrait<string>(model, "problem");
  const props = { link, view, activity };

  const framed = (title: string, body: ComponentChildren, tools?: ComponentChildren) => (
    <>
      <header class="tahi-header">
        <h2 dir="auto">{title}</h2>
        <SaveState link={link} />
        {tools}
      </header>
      <Notices link={link} problem={problem} />
      {body}
    </>
  );

  switch (model.get("screen")) {
    case "plan":
      return framed(view.title, <Plan {...through(props, "plan")} />);
    case "deliverable":
      return framed(view.title, <Deliverable {...through(props, "deliverable")} />);
    case "messages":
      return framed(view.title, <Messages {...props} alone />);
    case "rubric":
      return framed(view.title, <Rubric {...through(props, "rubric")} />);
    case "context":
      return framed(t("What the agent has learnt"), <Context {...props} />, <Download link={link} />);
    case "versions":
      return framed(view.name, <Versions {...props} />, <AdaptNow {...props} />);
    case "replay":
    case "blind":
    case "histories":
      return <Research screen={model.get("screen")} link={link} view={model.get("view")} problem={problem} />;
    case "monitor":
      return framed(`Monitor: ${view.name}`, <Monitor link={link} view={model.get("view") as MonitorView} />);
    case "wizard":
      return framed(`Wizard: ${view.name}`, <WizardConsole link={link} view={model.get("view") as WizardView} />);
    case "visit":
      return <Visit {...props} model={model} view={model.get("view") as VisitView} problem={problem} />;
    default:
      return <Workbench {...props} problem={problem} arrived={arrived} />;
  }
}

function App({ model }: { model: AnyModel }) {
  const view = useTrait<View>(model, "view");
  const [first] = useState(view.id);
  const root = useRef<HTMLDivElement>(null);
  setLanguage(useTrait<Language | undefined>(model, "language"));
  useKeptFocus(root);
  const copied = (event: ClipboardEvent | DragEvent) =>
    noteCopy(event, (view as Partial<VisitView>).task?.id ?? view.id);
  return (
    // The first attribute keeps Jupyter's shortcuts away from the typing; the class keeps MathJax away from the text.
    // biome-ignore lint/a11y/noStaticElementInteractions: it only overhears what is copied inside
    <div
      data-lm-suppress-shortcuts="true"
      class="tahi tex2jax_ignore"
      data-screen={model.get("screen")}
      tabIndex={-1}
      ref={root}
      lang={language.tag}
      dir={language.direction}
      onCopy={copied}
      onCut={copied}
      onDragStart={copied}
    >
      <Screen key={view.id} model={model} view={view} arrived={view.id !== first} />
    </div>
  );
}

export default {
  render({ model, el }: RenderProps) {
    el.classList.add("tahi-host");
    // The browser's own menu has paste and spelling; Jupyter's has "Delete Cell".
    el.dataset.jpSuppressContextMenu = "true";
    render(<App model={model} />, el);
    return () => render(null, el);
  },
};
