/** Hosts a study's own anywidget module. Its model is the log: what it saves or sends leaves as an action. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { language, t } from "../language";
import type { Link } from "../sync/link";
import "./own.css";

type Values = Record<string, unknown>;
type Listener = (...args: unknown[]) => void;
type Hook = (props: { model: OwnModel; el?: HTMLElement; signal: AbortSignal }) => unknown;

export interface OwnView {
  name: string;
  title: string;
  values: Values;
}

class OwnModel {
  private values: Values = {};
  private unsaved: Values = {};
  private listeners: [string, Listener][] = [];

  constructor(private readonly log: (name: string, data: unknown) => void) {}

  get(name: string): unknown {
    return this.values[name];
  }

  set(name: string, value: unknown): void {
    this.unsaved[name] = value;
    this.show({ [name]: value });
  }

  save_changes(): void {
    if (Object.keys(this.unsaved).length) this.log("change", this.unsaved);
    this.unsaved = {};
  }

  send(content: unknown): void {
    const name = (content as Values | null)?.type;
    this.log(typeof name === "string" && name ? name : "message", content ?? null);
  }

  on(names: string, listener: Listener): void {
    for (const name of names.split(" ")) this.listeners.push([name, listener]);
  }

  off(name?: string | null, listener?: Listener | null): void {
    this.listeners = this.listeners.filter(([its, call]) => (name && its !== name) || (listener && call !== listener));
  }

  /** Take values from outside, except those that the module has set and not yet saved. */
  follow(values: Values): void {
    this.show({ ...values, ...this.unsaved });
  }

  private show(values: Values): void {
    const changed = Object.keys(values).filter((key) => JSON.stringify(values[key]) !== JSON.stringify(this.get(key)));
    for (const key of changed) this.values[key] = structuredClone(values[key]);
    for (const [name, listener] of [...this.listeners]) {
      const key = changed.find((each) => name === "change" || name === `change:${each}`);
      if (key) listener(this, this.get(key));
    }
  }
}

/** Run a module as anywidget does: a default object or function with `initialize` and `render`, or a named `render`. */
async function run(esm: string, model: OwnModel, el: HTMLElement, signal: AbortSignal): Promise<void> {
  const url = URL.createObjectURL(new Blob([esm], { type: "text/javascript" }));
  const loaded = await import(url).finally(() => URL.revokeObjectURL(url));
  const widget: { initialize?: Hook; render?: Hook } =
    typeof loaded.default === "function" ? await loaded.default() : (loaded.default ?? loaded);
  for (const hook of [widget.initialize, widget.render]) {
    if (signal.aborted) return;
    const cleanUp = await hook?.call(widget, { model, el, signal });
    if (typeof cleanUp === "function") signal.addEventListener("abort", () => cleanUp());
  }
}

interface OwnProps {
  link: Link;
  widget: OwnView;
  target?: string;
  /** What the module can read besides its own values. */
  context?: Values;
}

export function OwnWidget({ link, widget, target, context }: OwnProps) {
  const el = useRef<HTMLDivElement>(null);
  const [css, setCss] = useState("");
  const [failed, setFailed] = useState(false);
  const log = (name: string, data: unknown) =>
    link.act("widget", { widget: widget.name, name, data: JSON.parse(JSON.stringify(data)) }, target);
  const model = useMemo(() => new OwnModel(log), [link, widget.name, target]);

  const mine = link.waiting("widget").filter(({ args }) => args.widget === widget.name && args.name === "change");
  const values = Object.assign({}, widget.values, ...mine.map(({ args }) => args.data));
  useLayoutEffect(() => model.follow({ ...values, ...context, language: language.tag }));

  useLayoutEffect(() => {
    const stop = new AbortController();
    const host = el.current as HTMLElement;
    link
      .ask<{ esm: string; css: string }>("widget_module", { widget: widget.name })
      .then((module) => {
        setCss(module.css);
        return run(module.esm, model, host, stop.signal);
      })
      .catch((error) => {
        if (stop.signal.aborted) return;
        setFailed(true);
        log("failed", String(error).slice(0, 1000));
      });
    return () => {
      stop.abort();
      model.off();
      host.replaceChildren();
    };
  }, [model]);

  return (
    <>
      <style>{css}</style>
      {failed && (
        <p class="tahi-notice" data-tone="unsure" role="alert">
          {t("This part could not be shown. You can go on without it.")}
        </p>
      )}
      <div class="tahi-own" data-widget={widget.name} ref={el} />
    </>
  );
}
