import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { later, t, tn } from "../language";
import { Button, Scroller, TaskText } from "../parts/controls";
import { Field } from "../parts/forms";
import { Markdown } from "../parts/markdown";
import { type Form, useForm } from "../sync/form";
import { type Entries, type Reading, read } from "./answers";
import { Asked, Matrix } from "./items";
import { Submit } from "./parts";
import type { Item, PageProps } from "./types";

const TITLES: Record<string, string> = {
  screening: later("A few questions first"),
  start: later("Before you begin"),
  sitting_start: later("Before you begin"),
  task: later("About the task you just did"),
  arm: later("About the tasks you just did"),
  sitting_end: later("About this sitting"),
  end: later("A few last questions"),
};

function Displaced<T>({ form }: { form: Form<T> }) {
  if (!form.displaced.length) return null;
  return (
    <div class="tahi-notice tahi-displaced" data-tone="unsure" role="alert">
      <p>
        {t("This page shows what you saved from another device. Here you had typed this; copy what you still want:")}
      </p>
      {form.displaced.map((text) => (
        <q key={text} dir="auto">
          {text}
        </q>
      ))}
      <Button kind="quiet" onClick={form.discard}>
        {t("Discard")}
      </Button>
    </div>
  );
}

function gridOf({ kind, values, options, low, high }: Item): string | undefined {
  return kind === "matrix" ? JSON.stringify([values, options, low, high]) : undefined;
}

/** Each item by itself, except that rows of one matrix are together. */
function blocks(readings: Reading[]): [Reading, ...Reading[]][] {
  const found: [Reading, ...Reading[]][] = [];
  for (const reading of readings) {
    const [last, grid] = [found.at(-1), gridOf(reading.item)];
    if (last && grid && grid === gridOf(last[0].item)) last.push(reading);
    else found.push([reading]);
  }
  return found;
}

export function Questionnaire(props: PageProps) {
  const { link, view } = props;
  const { items = [], occasion = "", wrong = [], given = {} } = view.form ?? {};
  const form = useForm<Entries>(link, view.key, (view.kept as Entries) ?? given, view.revision ?? 0);
  const [refusals, setRefusals] = useState(0);
  const page = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const first = refusals ? page.current?.querySelector<HTMLElement>("[data-problem]") : null;
    first?.scrollIntoView({ block: "center" });
    first?.querySelector<HTMLElement>("input, textarea, fieldset button")?.focus({ preventScroll: true });
  }, [refusals]);

  const readings = read(items, form.value);
  const answers = Object.fromEntries(readings.map(({ item, answer }) => [item.id, answer]));
  const blank = readings.filter(({ item, answer }) => answer === undefined && !/text|instructions/.test(item.kind));
  const ready = () => {
    const sound = readings.every(({ problem }) => !problem);
    if (!sound) setRefusals(refusals + 1);
    return sound;
  };
  const draw = ({ item, entry, problem }: Reading) => {
    if (item.kind === "instructions") return <Markdown key={item.id} text={item.text} />;
    const unchanged = wrong.includes(item.id) && JSON.stringify(entry) === JSON.stringify(given[item.id]);
    const shown = (refusals ? problem : undefined) ?? (unchanged ? t("This answer is not right.") : undefined);
    const set = (value: Entries[string]) => form.set({ ...form.value, [item.id]: value });
    return <Asked key={item.id} {...{ item, entry, set }} problem={shown} />;
  };
  const titled = readings[0]?.item.kind === "instructions" && readings[0].item.text.startsWith("# ");
  return (
    <div class="tahi-questions" ref={page}>
      {!titled && <h1>{t(TITLES[occasion] ?? "")}</h1>}
      {wrong.length > 0 && (
        <div class="tahi-notice" data-tone="unsure" role="alert">
          <p>
            {t("Not all of your answers were right. Please read the page again, and correct those that are marked.")}
          </p>
        </div>
      )}
      <Displaced form={form} />
      {blocks(readings).map((block) =>
        block[0].item.kind === "matrix" ? (
          <Matrix key={block[0].item.id} item={block[0].item}>
            {block.map(draw)}
          </Matrix>
        ) : (
          draw(block[0])
        ),
      )}
      <div class="tahi-actions">
        <Submit
          {...props}
          name="answer"
          args={{ answers }}
          ready={ready}
          doubt={
            blank.length
              ? tn("You have left {n} question blank.", "You have left {n} questions blank.", blank.length)
              : undefined
          }
        >
          {t("Go on")}
        </Submit>
      </div>
    </div>
  );
}

export function Guidelines(props: PageProps) {
  const { link, view } = props;
  const form = useForm<string>(link, view.key, (view.kept as string) ?? "", view.revision ?? 0);
  const text = form.value;
  return (
    <>
      <Markdown text={view.text} />
      {view.example && (
        <details>
          <summary>{t("An example of the work")}</summary>
          <Scroller label={t("An example task")} className="tahi-sample">
            <TaskText task={view.example} />
          </Scroller>
        </details>
      )}
      <Displaced form={form} />
      <div class="tahi-long">
        <Field label={t("Your guidelines")} value={text} onInput={form.set} />
      </div>
      <div class="tahi-actions">
        <Submit
          {...props}
          name="guide"
          args={{ text }}
          doubt={text.trim() ? undefined : t("You have not written any.")}
        >
          {t("Go on")}
        </Submit>
      </div>
    </>
  );
}
