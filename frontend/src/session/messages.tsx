import { later, t, tn } from "../language";
import { Button, Empty, Progress, Scroller } from "../parts/controls";
import { Field } from "../parts/forms";
import { Markdown } from "../parts/markdown";
import { useKept } from "../sync/hooks";
import type { Entry } from "../types";
import { ActLine } from "./acts";
import type { BenchProps } from "./arm";
import { Rating } from "./rating";
import { agentBusy, closed } from "./shared";

const WAITING = { label: later("Waiting for the agent"), fraction: null };

interface BubbleProps {
  entry: Pick<Entry, "actor" | "text" | "quote" | "place">;
  waiting?: boolean;
  /** What the person is called. */
  person?: string;
}

export function Bubble({ entry: { actor, text, quote, place }, waiting, person = t("You") }: BubbleProps) {
  return (
    <div class={`tahi-bubble${waiting ? " tahi-waiting" : ""}`} data-actor={actor}>
      <span class="tahi-who">{actor === "agent" ? t("Agent") : person}</span>
      <div>
        {quote && <q dir="auto">{quote}</q>}
        {place && <p class="tahi-note">{place}</p>}
        {actor === "agent" ? <Markdown text={text} /> : <p dir="auto">{text}</p>}
      </div>
    </div>
  );
}

function Pending({ changes }: { changes: string[] }) {
  if (!changes.length) return null;
  const shut = ({ currentTarget, relatedTarget }: Event & { relatedTarget?: EventTarget | null }) => {
    const list = currentTarget as HTMLDetailsElement;
    list.open &&= relatedTarget instanceof Node && list.contains(relatedTarget);
  };
  return (
    <details class="tahi-pending" onFocusOut={shut} onKeyDown={(event) => event.key === "Escape" && shut(event)}>
      <summary>{tn("{n} change to send", "{n} changes to send", changes.length)}</summary>
      <div tabIndex={-1}>
        <b>{t("The agent gets these with its next turn")}</b>
        <ul>
          {changes.map((change, index) => (
            <li key={index}>{change}</li>
          ))}
        </ul>
      </div>
    </details>
  );
}

function Composer(props: BenchProps) {
  const { link, view } = props;
  const [text = "", setText] = useKept<string>(link, "message");
  const busy = agentBusy(props);
  const writes = view.channels.includes("message");
  const words = writes ? text.trim() : "";
  const send = () => {
    if (words) link.act("say", { text: words });
    setText(undefined);
    if (!busy) link.act("trigger");
  };
  return (
    <div class="tahi-adder">
      {writes && (
        <Field
          label={t("Message to the agent")}
          placeholder={busy ? t("Write a message for the next turn…") : t("Write to the agent…")}
          value={text}
          onInput={setText}
          onEnter={() => words && send()}
        />
      )}
      <Button kind={view.turn && !busy ? "primary" : "plain"} disabled={busy && !words} onClick={send}>
        {busy && writes ? t("Add to next turn") : t("Send to agent")}
      </Button>
      {busy && (
        <Button icon="stop" disabled={link.waiting("stop").length > 0} onClick={() => link.act("stop")}>
          {t("Stop")}
        </Button>
      )}
    </div>
  );
}

/** With `alone` there is no deliverable on the screen, so a first draft streams here too. */
export function Messages({ alone, ...props }: BenchProps & { alone?: boolean }) {
  const { link, view, activity } = props;
  const { turn } = view;
  const busy = agentBusy(props);
  const unsent = link.waiting("say", "comment");
  const streamsAbove = !alone && activity?.mode && !view.files.length;
  return (
    <section class="tahi-panel tahi-messages" aria-label={t("Messages")} tabIndex={-1}>
      <Scroller label={t("Conversation")} className="tahi-thread" follow>
        {!view.thread.length && !unsent.length && !busy && (
          <Empty>{t("What you write and change reaches the agent when you press “Send to agent”.")}</Empty>
        )}
        <div role="log">
          {view.thread.map((entry, index) =>
            entry.act ? <ActLine key={index} act={entry.act} /> : <Bubble key={index} entry={entry} />,
          )}
        </div>
        {unsent.map(({ key, args }) => (
          <Bubble key={key} entry={{ quote: "", file: "", ...args, actor: "person" } as Entry} waiting />
        ))}
        {activity?.kind === "turn" && activity.text && !streamsAbove && (
          <div class="tahi-bubble" data-actor="agent" aria-busy="true">
            <span class="tahi-who">{t("Agent")}</span>
            <p class="tahi-stream" dir="auto">
              {activity.text}
            </p>
          </div>
        )}
        {!busy && turn?.status === "stopped" && <p class="tahi-note">{t("You stopped the agent.")}</p>}
        {!busy && turn?.error && (
          <div class="tahi-notice" data-tone="fail" role="alert">
            <p>
              {t(
                "The agent could not finish its turn. Your work is safe. If this keeps happening, tell the researcher.",
              )}
            </p>
            {!closed(props) && <Button onClick={() => link.act("trigger")}>{t("Try again")}</Button>}
            <details>
              <summary>{t("Details for the researcher")}</summary>
              <p dir="ltr" lang="en">
                {turn.error}
              </p>
            </details>
          </div>
        )}
      </Scroller>
      <div class="tahi-between">
        {busy && <Progress activity={activity?.kind === "turn" ? activity : WAITING} />}
        {!busy && turn?.ratable && <Rating link={link} session={view.id} turn={turn} question={t("Rate this turn")} />}
        {!view.finished && <Pending changes={view.pending} />}
      </div>
      {!closed(props) && <Composer {...props} />}
    </section>
  );
}
