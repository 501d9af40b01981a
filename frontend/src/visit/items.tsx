/** One control for each kind of item, from the browser's own inputs. None has a value until the person gives it one. */
import type { ComponentChildren, FunctionComponent } from "preact";
import { useRef } from "preact/hooks";
import { language, t } from "../language";
import { Button } from "../parts/controls";
import { Field } from "../parts/forms";
import { useUniqueId } from "../sync/hooks";
import { limitsOf, numeral, type Reading } from "./answers";
import type { Answer, Item } from "./types";

/** More points than this do not fit side by side under a finger. */
const MOST_BUTTONS = 11;
const THUMB = 28;

interface ControlProps {
  item: Item;
  entry?: Answer;
  set(entry: Answer | undefined): void;
  /** What ties the control to its question, hint and problem. */
  named: { "aria-label": string; "aria-describedby": string; "aria-invalid": boolean };
}

function Ends({ item }: { item: Item }) {
  return (
    <div class="tahi-ends" aria-hidden="true">
      <bdi>{item.low}</bdi>
      <bdi>{item.high}</bdi>
    </div>
  );
}

function Scale({ item, entry, set, named }: ControlProps) {
  const name = useUniqueId();
  const { values, options, low, high } = item;
  const width = options.length ? "worded" : values.length > 7 ? "wide" : values.length > 5 ? "medium" : "narrow";
  return (
    <div class="tahi-scale" data-width={width}>
      <div class="tahi-options" role="radiogroup" {...named}>
        {values.map((value, index) => {
          const shown = options[index] ?? numeral(value);
          const end = index === 0 ? low : index === values.length - 1 ? high : "";
          return (
            <label key={value}>
              <input
                type="radio"
                name={name}
                aria-label={end ? `${shown}, ${end}` : shown}
                checked={entry === value}
                onChange={() => set(value)}
              />
              <span>
                <bdi>{shown}</bdi>
                {end && <bdi class="tahi-anchor">{end}</bdi>}
              </span>
            </label>
          );
        })}
      </div>
      <Ends item={item} />
    </div>
  );
}

function Slider({ item, entry, set, named }: ControlProps) {
  const { values } = item;
  const [least, most] = [values[0] ?? item.least ?? 0, values.at(-1) ?? item.most ?? 100];
  const step = item.step ?? (most - least) / (values.length - 1);
  const value = typeof entry === "number" ? entry : undefined;
  const shown = value === undefined ? t("Not answered") : numeral(value);
  const pressed = useRef<{ value?: number }>(undefined);
  // A press on the very middle moves no thumb, and on an iPhone none does, so the place is read from the pointer.
  const release = ({ currentTarget, clientX }: PointerEvent & { currentTarget: HTMLInputElement }) => {
    if (!pressed.current) return;
    pressed.current = undefined;
    const { left, right, width } = currentTarget.getBoundingClientRect();
    const along = (language.direction === "rtl" ? right - clientX : clientX - left) - THUMB / 2;
    currentTarget.valueAsNumber = least + ((most - least) * along) / (width - THUMB);
    set(currentTarget.valueAsNumber);
  };
  const nudge = (by: number) => value !== undefined && set(Number((value + by).toFixed(10)));
  const range = t("From {low} to {high}", {
    low: `${numeral(least)} ${item.low}`.trim(),
    high: `${numeral(most)} ${item.high}`.trim(),
  });
  return (
    <div class="tahi-slider" data-blank={value === undefined || undefined}>
      <input
        type="range"
        {...named}
        min={least}
        max={most}
        step={step}
        value={value ?? (least + most) / 2}
        aria-valuetext={`${shown}. ${range}`}
        onInput={({ currentTarget }) => set(currentTarget.valueAsNumber)}
        onPointerDown={() => {
          pressed.current = { value };
        }}
        onPointerUp={release}
        onPointerCancel={() => set(pressed.current?.value)} // the finger was only scrolling the page
      />
      <Ends item={{ ...item, low: item.low || numeral(least), high: item.high || numeral(most) }} />
      <div class="tahi-row">
        <Button label={t("Lower")} disabled={value === undefined || value <= least} onClick={() => nudge(-step)}>
          −
        </Button>
        <b>{shown}</b>
        <Button label={t("Higher")} disabled={value === undefined || value >= most} onClick={() => nudge(step)}>
          +
        </Button>
      </div>
    </div>
  );
}

function Rating(props: ControlProps) {
  return props.item.values.length > MOST_BUTTONS ? <Slider {...props} /> : <Scale {...props} />;
}

function toggled(entry: Answer | undefined, option: string): string[] | undefined {
  const chosen = Array.isArray(entry) ? entry : [];
  const next = chosen.includes(option) ? chosen.filter((each) => each !== option) : [...chosen, option];
  return next.length ? next : undefined;
}

function Choice({ item, entry, set, named }: ControlProps) {
  const name = useUniqueId();
  const single = item.kind === "single";
  return (
    <fieldset class="tahi-answers" role={single ? "radiogroup" : undefined} {...named}>
      {item.options.map((option) => (
        <label key={option}>
          <input
            type={single ? "radio" : "checkbox"}
            name={name}
            checked={[entry].flat().includes(option)}
            onChange={() => set(single ? option : toggled(entry, option))}
          />
          <bdi>{option}</bdi>
        </label>
      ))}
    </fieldset>
  );
}

/** Options are pressed in order, and stay where they are, so nothing moves under a finger and no order is suggested. */
function Ranking({ item, entry, set, named }: ControlProps) {
  const ranked = Array.isArray(entry) ? entry : [];
  return (
    <fieldset class="tahi-answers" {...named}>
      {item.options.map((option) => {
        const rank = ranked.indexOf(option) + 1;
        return (
          <button key={option} type="button" aria-pressed={rank > 0} onClick={() => set(toggled(entry, option))}>
            <span class="tahi-rank">{rank > 0 && numeral(rank)}</span>
            <bdi>{option}</bdi>
          </button>
        );
      })}
    </fieldset>
  );
}

function NumberBox({ item, entry, set, named }: ControlProps) {
  return (
    <input
      type="text"
      class="tahi-amount"
      dir="ltr"
      // A phone's keypad for numbers has no minus sign.
      inputMode={item.least !== null && item.least >= 0 ? "decimal" : undefined}
      autocomplete="off"
      {...named}
      value={String(entry ?? "")}
      onInput={(event) => set(event.currentTarget.value)}
    />
  );
}

function FreeText({ entry, set, named }: ControlProps) {
  return <Field label={named["aria-label"]} value={String(entry ?? "")} onInput={set} />;
}

const CONTROLS: Record<string, FunctionComponent<ControlProps>> = {
  likert: Rating,
  matrix: Rating,
  slider: Slider,
  single: Choice,
  multiple: Choice,
  ranking: Ranking,
  number: NumberBox,
};

function hintOf(item: Item): string | undefined {
  if (item.kind === "ranking") return t("Press them in order, your first choice first. Press one again to undo it.");
  if (item.kind === "slider" || item.values.length > MOST_BUTTONS) return t("Press on the line to answer.");
  return item.kind === "number" || item.kind === "multiple" ? limitsOf(item) : undefined;
}

export function Asked({ item, entry, problem, set }: Reading & Pick<ControlProps, "set">) {
  const id = useUniqueId();
  const Control = CONTROLS[item.kind] ?? FreeText;
  const label = item.required ? `${item.text} ${t("(required)")}` : item.text;
  const named = { "aria-label": label, "aria-describedby": id, "aria-invalid": problem !== undefined };
  return (
    <div class="tahi-ask" data-problem={problem && ""} tabIndex={-1}>
      <p>
        <bdi>{item.text}</bdi> {item.required && <small>{t("(required)")}</small>}
      </p>
      {item.kind !== "text" && item.kind !== "number" && (
        <Button
          icon="cross"
          label={t("Clear your answer: {question}", { question: item.text })}
          disabled={entry === undefined}
          onClick={() => set(undefined)}
        />
      )}
      <div id={id} class="tahi-hint" data-tone={problem && "fail"}>
        {problem ?? hintOf(item)}
      </div>
      <Control {...{ item, entry, set, named }} />
    </div>
  );
}

/** Rows under one heading of their points. Where that does not fit, each row is a scale of its own. */
export function Matrix({ item, children }: { item: Item; children: ComponentChildren }) {
  return (
    <div class="tahi-matrix" data-grid={item.values.length <= 7 || undefined}>
      <div class="tahi-columns" aria-hidden="true">
        {item.values.map((value, index, { length }) => (
          <bdi key={value}>{item.options[index] ?? (index ? index === length - 1 && item.high : item.low)}</bdi>
        ))}
      </div>
      {children}
    </div>
  );
}
