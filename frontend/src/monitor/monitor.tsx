/** The researcher's view of a running study. */
import { Fragment } from "preact";
import { useRef, useState } from "preact/hooks";
import { Button, count, Empty, focusPanel, Panel, Scroller } from "../parts/controls";
import { Field, Question, TextForm } from "../parts/forms";
import type { Link } from "../sync/link";

interface Person {
  participant: string;
  arm: string | null;
  stage: string;
  status: string;
  stuck: boolean;
  task: string | null;
  finished: number;
  total: number;
  /** Minutes ago. */
  last_action: number | null;
  errors: number;
  tokens: number;
  pilot: boolean;
  simulated: boolean;
  excluded: boolean;
  reason: string | null;
}

export interface MonitorView {
  name: string;
  people: Person[];
  arms: { arm: string; active: number; done: number; excluded: number; withdrawn: number }[];
  errors: { time: number; participant: string; text: string }[];
  error_count: number;
  withdrawn: number;
  tokens: number;
  hosted: { spent: number; cap: number; estimated: number };
  receipt: string;
}

type Change = "exclude" | "include" | "withdraw";

const MOST_ROWS = 200;
const COLUMNS = ["Participant", "Arm", "Finished", "Now", "Last action", "Tokens"];

function ago(minutes: number | null): string {
  if (minutes === null) return "";
  if (minutes < 60) return minutes < 1 ? "just now" : `${minutes} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

function brief(number: number): string {
  return number.toLocaleString("en", { notation: number < 10_000 ? "standard" : "compact" });
}

function Totals({ view }: { view: MonitorView }) {
  const { people, hosted } = view;
  const stuck = people.filter((each) => each.stuck).length;
  const cap = hosted.cap ? ` of ${brief(hosted.cap)}` : "";
  const totals: [string, string | number, boolean?][] = [
    ["at work", people.filter((each) => /^(working|waiting)/.test(each.status)).length],
    ["stuck", stuck, stuck > 0],
    ["done", people.filter((each) => each.stage === "done").length],
    ["withdrawn", view.withdrawn],
    ["tokens logged", brief(view.tokens)],
  ];
  if (hosted.spent || hosted.cap) {
    const spent = `${hosted.estimated ? "about " : ""}${brief(hosted.spent)}${cap}`;
    totals.push(["hosted tokens", spent, hosted.cap > 0 && hosted.spent > 0.9 * hosted.cap]);
  }
  return (
    <ul class="tahi-totals" aria-label="Totals">
      {totals.map(([label, value, alarming]) => (
        <li key={label} data-tone={alarming ? "fail" : undefined}>
          <b>{value}</b> {label}
        </li>
      ))}
    </ul>
  );
}

function Asking({ link, name, change, close }: { link: Link; name: string; change: Change; close(): void }) {
  const [text, setText] = useState("");
  if (change !== "withdraw") {
    return (
      <TextForm
        label="Reason"
        placeholder="Reason…"
        value={text}
        save={`${change === "exclude" ? "Exclude" : "Include"} ${name}`}
        onChange={(value) => (value === undefined ? close() : setText(value))}
        onSave={(reason) => link.act(change, { participant: name, text: reason })}
      >
        <p class="tahi-note">
          {change === "exclude" ? "Their data stays, and they can go on working." : "The exclusion is taken back."} The
          reason is logged.
        </p>
      </TextForm>
    );
  }
  return (
    <Question
      label={`Withdraw ${name}`}
      yes="Delete for good"
      disabled={text.trim() !== name}
      onYes={() => link.act("withdraw", { participant: name, confirm: text.trim() })}
      onClose={close}
    >
      <p>
        This deletes everything of <b>{name}</b>, and the reports and exports in the study's folder. It cannot be
        undone. Type their id to confirm.
      </p>
      <Field label="Their id" value={text} onInput={setText} onEnter={() => {}} />
    </Question>
  );
}

function Row({ person, ask }: { person: Person; ask(change: Change): void }) {
  const { participant: name, stage, status, excluded } = person;
  const enrolled = person.arm !== null;
  return (
    <tr data-stuck={person.stuck || undefined}>
      <th scope="row">
        {name}{" "}
        {(person.pilot || person.simulated) && <span class="tahi-tag">{person.pilot ? "pilot" : "simulated"}</span>}
      </th>
      <td>{person.arm}</td>
      <td>
        {enrolled && (
          <>
            <progress value={person.finished} max={person.total} aria-label={`Tasks finished by ${name}`} />
            {person.finished}/{person.total}
          </>
        )}
      </td>
      <td>
        {person.stuck && <b data-tone="fail">Stuck: </b>}
        {person.task ?? stage}
        {status && <span class="tahi-note"> · {status}</span>}
        {excluded && <p data-tone="unsure">Excluded: {person.reason}</p>}
      </td>
      <td>{ago(person.last_action)}</td>
      <td>{brief(person.tokens)}</td>
      <td>
        {enrolled && (
          <Button
            kind="quiet"
            label={`${excluded ? "Include" : "Exclude"} ${name}…`}
            onClick={() => ask(excluded ? "include" : "exclude")}
          >
            {excluded ? "Include…" : "Exclude…"}
          </Button>
        )}
        <Button kind="quiet" label={`Withdraw ${name}…`} onClick={() => ask("withdraw")}>
          Withdraw…
        </Button>
      </td>
    </tr>
  );
}

function People({ link, people }: { link: Link; people: Person[] }) {
  const [search, setSearch] = useState("");
  const [asked, setAsked] = useState<[string, Change]>();
  const ranks = useRef(new Map<string, number>());
  const [pointing, setPointing] = useState(false);
  // The stuck come first, but rows hold still under the pointer and while a question is open.
  if (!pointing && !asked) ranks.current = new Map(people.map((each) => [each.participant, each.stuck ? 0 : 1]));
  const rank = (person: Person) => ranks.current.get(person.participant) ?? 2;
  const found = people
    .filter((each) => [each.participant, each.arm, each.stage].join(" ").toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => rank(a) - rank(b) || a.participant.localeCompare(b.participant, "en", { numeric: true }));
  const close = () => {
    focusPanel();
    setAsked(undefined);
  };
  const finder = <Field label="Find" placeholder="Find…" value={search} onInput={setSearch} onEnter={() => {}} />;
  return (
    <Panel name="Participants" tools={finder}>
      <Scroller label="Table of participants">
        {found.length > 0 && (
          <table class="tahi-people" onPointerEnter={() => setPointing(true)} onPointerLeave={() => setPointing(false)}>
            <thead>
              <tr>
                {COLUMNS.map((column) => (
                  <th key={column} scope="col">
                    {column}
                  </th>
                ))}
                <th scope="col">
                  <span class="tahi-hidden">Actions</span>
                </th>
              </tr>
            </thead>
            <tbody>
              {found.slice(0, MOST_ROWS).map((person) => (
                <Fragment key={person.participant}>
                  <Row person={person} ask={(change) => setAsked([person.participant, change])} />
                  {asked?.[0] === person.participant && (
                    <tr>
                      <td colSpan={COLUMNS.length + 1}>
                        <Asking key={asked[1]} link={link} name={asked[0]} change={asked[1]} close={close} />
                      </td>
                    </tr>
                  )}
                </Fragment>
              ))}
            </tbody>
          </table>
        )}
        {!found.length && <Empty>{people.length ? "Nobody matches." : "Nobody has started yet."}</Empty>}
        {found.length > MOST_ROWS && <Empty>And {found.length - MOST_ROWS} more. Use Find to reach them.</Empty>}
      </Scroller>
    </Panel>
  );
}

function Balance({ arms }: Pick<MonitorView, "arms">) {
  const most = Math.max(1, ...arms.map((each) => each.active));
  return (
    <Panel name="Balance" tools={<span class="tahi-note">no pilots or personas</span>}>
      <Scroller label="Participants by arm">
        {arms.map(({ arm, active, done, excluded, withdrawn }) => (
          <div key={arm} class="tahi-arm">
            <p class="tahi-row tahi-spread">
              {arm} <b>{active}</b>
            </p>
            <progress value={active} max={most} aria-label={`Participants in ${arm}`} />
            <p class="tahi-note">
              {done} done{excluded > 0 && ` · ${excluded} more excluded`}
              {withdrawn > 0 && ` · ${withdrawn} withdrawn`}
            </p>
          </div>
        ))}
      </Scroller>
    </Panel>
  );
}

export function Monitor({ link, view }: { link: Link; view: MonitorView }) {
  return (
    <>
      {link.waiting("withdraw").length > 0 && (
        <div class="tahi-notice" data-tone="busy" role="status">
          <p>Deleting…</p>
        </div>
      )}
      {view.receipt && (
        <div class="tahi-notice tahi-receipt" data-tone="pass" role="status">
          <p>{view.receipt}</p>
          <Button kind="quiet" onClick={() => link.act("dismiss")}>
            Dismiss
          </Button>
        </div>
      )}
      <Totals view={view} />
      <div class="tahi-pair tahi-watch">
        <People link={link} people={view.people} />
        <div class="tahi-body">
          <Balance arms={view.arms} />
          <Panel name="Errors" tools={<span class="tahi-note">{count(view.error_count, "error")}</span>}>
            <Scroller label="Latest errors">
              {view.errors.map(({ time, participant, text }, index) => (
                <div key={index} class="tahi-arm">
                  <b>{participant}</b> <span class="tahi-note">{ago(time)}</span>
                  <p>{text}</p>
                </div>
              ))}
            </Scroller>
          </Panel>
        </div>
      </div>
    </>
  );
}
