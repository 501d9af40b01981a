import { Button, count, Scroller, TaskText } from "../parts/controls";
import { Field } from "../parts/forms";
import { Markdown } from "../parts/markdown";
import { type Form, useForm } from "../sync/form";
import { Choices, Submit } from "./parts";
import type { Item, PageProps } from "./types";

type Answers = Record<string, number | string | undefined>;

const TITLES: Record<string, string> = {
  start: "Before you begin",
  task: "About the task you just did",
  arm: "About the tasks you just did",
  end: "About working with the agent",
};

function Scale({ item, value, onPick }: { item: Item; value?: number; onPick(value: number | undefined): void }) {
  const { text, values, low, high } = item;
  const options = values.map((each, index): [number, string, string] => {
    const end = index === 0 ? low : index === values.length - 1 ? high : "";
    return [each, String(each), end ? `${each}, ${end}` : String(each)];
  });
  return (
    <Choices legend={text} options={options} value={value} onPick={onPick}>
      <div class="tahi-ends">
        <span>{low}</span>
        <span>{high}</span>
      </div>
      <Button
        icon="cross"
        label={`Clear your answer: ${text}`}
        disabled={value === undefined}
        onClick={() => onPick(undefined)}
      />
    </Choices>
  );
}

function Displaced<T>({ form }: { form: Form<T> }) {
  if (!form.displaced.length) return null;
  return (
    <div class="tahi-notice tahi-displaced" data-tone="unsure" role="alert">
      <p>This page shows what you saved from another device. Here you had typed this; copy what you still want:</p>
      {form.displaced.map((text) => (
        <q key={text}>{text}</q>
      ))}
      <Button kind="quiet" onClick={form.discard}>
        Discard
      </Button>
    </div>
  );
}

export function Questionnaire(props: PageProps) {
  const { link, view } = props;
  const { items = [], occasion = "" } = view.form ?? {};
  const form = useForm<Answers>(link, view.key, (view.kept as Answers) ?? {}, view.revision ?? 0);
  const answers = form.value;
  const given = (id: string) => (Object.hasOwn(answers, id) ? answers[id] : undefined);
  const blank = items.filter((item) => item.values.length && given(item.id) === undefined).length;
  return (
    <>
      <h1>{TITLES[occasion]}</h1>
      <Displaced form={form} />
      {items.map((item) => {
        const set = (value: Answers[string]) => form.set({ ...answers, [item.id]: value });
        return item.values.length ? (
          <Scale key={item.id} item={item} value={given(item.id) as number} onPick={set} />
        ) : (
          <div key={item.id} class="tahi-ask">
            <p>{item.text}</p>
            <Field label={item.text} value={String(given(item.id) ?? "")} onInput={set} />
          </div>
        );
      })}
      <div class="tahi-actions">
        <Submit
          {...props}
          name="answer"
          args={{ answers }}
          doubt={blank ? `You have left ${count(blank, "question")} blank.` : undefined}
        >
          Go on
        </Submit>
      </div>
    </>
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
          <summary>An example of the work</summary>
          <Scroller label="An example task" className="tahi-sample">
            <TaskText task={view.example} />
          </Scroller>
        </details>
      )}
      <Displaced form={form} />
      <div class="tahi-long">
        <Field label="Your guidelines" value={text} onInput={form.set} />
      </div>
      <div class="tahi-actions">
        <Submit {...props} name="guide" args={{ text }} doubt={text.trim() ? undefined : "You have not written any."}>
          Go on
        </Submit>
      </div>
    </>
  );
}
