/** Scrub through a session, and tag its events. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, clock, Empty, Panel } from "../parts/controls";
import { Notices, SaveState } from "../parts/status";
import type { Link } from "../sync/link";
import { useAnswer } from "./asking";
import { ACTORS, DeliverableAt, MessagesAt, type Moment, PlanAt, RubricAt } from "./moment";
import { type Tag, Tagger, toggle, withWaiting } from "./tags";

export interface ReplayView {
  stamp: number;
  first: string | null;
  sessions: { id: string; participant: string; label: string }[];
  coder: string | null;
  codes: string[];
  tags: Tag[];
  reviewed: string[];
}

interface Timeline {
  task: string;
  events: { event: string; actor: string; text: string; seconds: number }[];
}

interface Place {
  session: string;
  at: number;
}

const BLANK: Moment = { steps: [], file: null, files: [], thread: [], rubric: [] };

interface EventsProps {
  events: Timeline["events"];
  at: number;
  tags: Tag[];
  go(at: number): void;
}

function Events({ events, at, tags, go }: EventsProps) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [list, row] = [box.current, box.current?.children[at] as HTMLElement | undefined];
    if (!list || !row) return;
    const least = row.offsetTop + row.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, least));
    if (list.contains(document.activeElement)) row.focus({ preventScroll: true });
  }, [at, events.length]);
  return (
    <Panel name="Events">
      <div class="tahi-scroll" ref={box}>
        {events.map(({ event, actor, text, seconds }, index) => (
          <button
            key={event}
            type="button"
            class="tahi-choice tahi-event"
            data-actor={actor}
            aria-pressed={index === at}
            tabIndex={index === at ? 0 : -1}
            onClick={() => go(index)}
          >
            <span class="tahi-who">{ACTORS[actor]}</span>
            <span class="tahi-time">{clock(seconds)}</span>
            <span class="tahi-words">{text}</span>
            <span class="tahi-codes">
              {tags
                .filter((tag) => tag.event === event)
                .map(({ code }) => (
                  <span key={code} class="tahi-tag">
                    {code}
                  </span>
                ))}
            </span>
          </button>
        ))}
      </div>
    </Panel>
  );
}

export function Replay({ link, view, problem }: { link: Link; view: ReplayView; problem: string }) {
  const [place, setPlace] = useState(() => {
    const kept = link.shelf.get<Place>("field:place");
    return view.first && kept?.session !== view.first ? undefined : kept;
  });
  const move = (to: Place) => {
    link.shelf.put("field:place", to);
    setPlace(to);
  };
  const named = (id?: string | null) => view.sessions.find((each) => each.id === id);
  const current = named(place?.session) ?? named(view.first) ?? view.sessions[0];
  const session = current?.id ?? "";
  const asked = useAnswer<Timeline>(link, "timeline", current && { session }, view.stamp);
  const timeline = asked.args?.session === session ? asked.value : undefined;
  const events = timeline?.events ?? [];
  const within = (at: number) => Math.max(0, Math.min(at, events.length - 1));
  const at = within(place?.session === session ? place.at : 0);
  const event = events[at]?.event;
  const stood = useAnswer<Moment>(link, "moment", event ? { session, event } : undefined);
  const moment = (stood.args?.session === session && stood.value) || BLANK;
  if (!current) return <Empty>This study has no sessions yet.</Empty>;

  const tags = withWaiting(link, view.tags);
  const codes = [...new Set([...view.codes, ...link.waiting("tag").map(({ args }) => String(args.code))])];
  const reviewed =
    (link.waiting("review").findLast(({ args }) => args.session === session)?.args.done as boolean | undefined) ??
    view.reviewed.includes(session);
  const go = (to: number) => move({ session, at: within(to) });
  const open = (id?: string) => id && move({ session: id, at: 0 });
  const press = (key: KeyboardEvent) => {
    const target = key.target as HTMLElement;
    if (target.matches("textarea, select") || key.ctrlKey || key.metaKey || key.altKey) return;
    const listed = target.matches(".tahi-event");
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: listed ? -1 : 0, ArrowDown: listed ? 1 : 0 }[key.key];
    const code = /^[1-9]$/.test(key.key) && view.coder ? codes[Number(key.key) - 1] : undefined;
    if (step) go(at + step);
    else if (code && event && !key.repeat) toggle(link, session, event, code, tags);
    else return;
    key.preventDefault();
  };

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the keys are shortcuts for the controls inside
    <div class="tahi-body" onKeyDown={press} tabIndex={-1}>
      <header class="tahi-header">
        <h2>{view.coder ? `Replay, coding as ${view.coder}` : "Replay"}</h2>
        {view.coder && <SaveState link={link} />}
        <select
          aria-label="Participant"
          value={current.participant}
          onChange={({ currentTarget }) => open(view.sessions.find((s) => s.participant === currentTarget.value)?.id)}
        >
          {[...new Set(view.sessions.map((each) => each.participant))].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <select aria-label="Session" value={session} onChange={({ currentTarget }) => open(currentTarget.value)}>
          {view.sessions
            .filter((each) => each.participant === current.participant)
            .map(({ id, label }) => (
              <option key={id} value={id}>
                {label}
                {view.reviewed.includes(id) ? ", reviewed" : ""}
              </option>
            ))}
        </select>
        {view.coder && (
          <Button
            icon={reviewed ? "tick" : "dot"}
            pressed={reviewed}
            onClick={() => link.act("review", { session, done: !reviewed })}
          >
            Reviewed
          </Button>
        )}
      </header>
      <Notices link={link} problem={problem || asked.error || stood.error || ""} />
      <div class="tahi-scrubber">
        <Button icon="left" label="Previous event" disabled={at === 0} onClick={() => go(at - 1)} />
        <input
          type="range"
          aria-label="Event"
          aria-valuetext={events[at]?.text}
          max={Math.max(events.length - 1, 0)}
          value={at}
          onInput={({ currentTarget }) => go(currentTarget.valueAsNumber)}
        />
        <Button icon="right" label="Next event" disabled={at >= events.length - 1} onClick={() => go(at + 1)} />
        <span class="tahi-note">{events.length ? `${at + 1} of ${events.length}` : "Loading…"}</span>
      </div>
      <div class="tahi-grid" aria-busy={stood.args?.event !== event}>
        <div class="tahi-column">
          <Events events={events} at={at} tags={tags} go={go} />
        </div>
        <div class="tahi-column">
          <details class="tahi-brief">
            <summary class="tahi-clip">Task: {timeline?.task.slice(0, 200)}</summary>
            <p>{timeline?.task}</p>
          </details>
          <DeliverableAt link={link} session={session} stamp={view.stamp} moment={moment} />
          <MessagesAt moment={moment} />
        </div>
        <div class="tahi-column tahi-beside">
          <PlanAt moment={moment} />
          <RubricAt moment={moment} />
        </div>
      </div>
      {view.coder && event && <Tagger link={link} session={session} event={event} codes={codes} tags={tags} />}
    </div>
  );
}
