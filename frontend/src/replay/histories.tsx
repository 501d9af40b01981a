/** How each criterion, memory line and skill came about, and what became of it. */
import { useState } from "preact/hooks";
import { CHANNELS, count, Empty, Panel, Scroller, toneOf, Verdict } from "../parts/controls";
import { Notices } from "../parts/status";
import type { Link } from "../sync/link";
import { useAnswer } from "./asking";
import { ACTORS } from "./moment";

export interface HistoriesView {
  stamp: number;
  first: string | null;
  participants: string[];
}

interface Change {
  kind: string;
  change: string;
  text: string;
  why: string;
  actor: string;
  position: number | null;
  version?: number;
  first_draft_passed?: boolean | null;
  evidence: { channel: string; quote: string; position: number | null }[];
}

interface Item {
  id: string;
  arm: string;
  changes: Change[];
}

/** Each kind that an item has been, and whether it was removed as that. */
function kinds({ changes }: Item): string {
  const last = new Map(changes.map(({ kind, change }) => [kind, change]));
  return [...last].map(([kind, change]) => (change === "removed" ? `${kind} (removed)` : kind)).join(", ");
}

function Entry({ change, earlier }: { change: Change; earlier: Change[] }) {
  const seen = new Set(earlier.flatMap(({ evidence }) => evidence.map((each) => JSON.stringify(each))));
  const fresh = change.evidence.filter((each) => !seen.has(JSON.stringify(each)));
  const told = earlier.some(
    (each) => each.position === change.position && typeof each.first_draft_passed === "boolean",
  );
  const when = [change.position && `Session ${change.position}`, change.version && `version ${change.version}`];
  return (
    <li>
      <p>
        <b>
          {change.kind}: {change.change}
        </b>{" "}
        <span class="tahi-note">{[...when, ACTORS[change.actor]?.toLowerCase()].filter(Boolean).join(" · ")}</span>
      </p>
      {change.text !== earlier.at(-1)?.text && <p class="tahi-criterion">“{change.text}”</p>}
      {change.why && change.why !== earlier.findLast(({ why }) => why)?.why && <p class="tahi-note">{change.why}</p>}
      {typeof change.first_draft_passed === "boolean" && !told && (
        <p class="tahi-row tahi-note">
          That session’s first draft: <Verdict tone={toneOf(change.first_draft_passed)} />
        </p>
      )}
      {fresh.length > 0 && (
        <ul class="tahi-evidence" aria-label="New evidence">
          {fresh.map(({ channel, quote, position }, at) => (
            <li key={at}>
              <b>
                {CHANNELS[channel]}
                {position ? ` in session ${position}` : ", imported"}:
              </b>{" "}
              {quote}
            </li>
          ))}
        </ul>
      )}
    </li>
  );
}

export function Histories({ link, view, problem }: { link: Link; view: HistoriesView; problem: string }) {
  const [chosen, setChosen] = useState(view.first);
  const [picked, setPicked] = useState<string>();
  const participant = view.participants.find((name) => name === chosen) ?? view.participants[0];
  const asked = useAnswer<Item[]>(link, "histories", participant ? { participant } : undefined, view.stamp);
  if (!participant) return <Empty>Nobody has been enrolled yet.</Empty>;
  const items = asked.args?.participant === participant ? asked.value : undefined;
  const sorted = [...(items ?? [])].sort((a, b) => b.changes.length - a.changes.length);
  const item = sorted.find(({ id }) => id === picked) ?? sorted[0];
  const several = new Set(sorted.map(({ arm }) => arm)).size > 1;
  return (
    <>
      <header class="tahi-header">
        <h2>Criteria and memory over time</h2>
        <select aria-label="Participant" value={participant} onChange={(event) => setChosen(event.currentTarget.value)}>
          {view.participants.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </header>
      <Notices link={link} problem={problem || asked.error || ""} />
      <div class="tahi-pair">
        <Panel name="Items">
          <div class="tahi-scroll">
            {!item && <Empty>{items ? "No criteria or memory yet." : "Loading…"}</Empty>}
            {sorted.map((each) => (
              <button
                key={each.id}
                type="button"
                class="tahi-choice"
                aria-pressed={each === item}
                onClick={() => setPicked(each.id)}
              >
                {each.changes.at(-1)?.text}
                <span class="tahi-note">
                  {several && `${each.arm} · `}
                  {kinds(each)} · {count(each.changes.length, "entry", "entries")}
                  {each.changes[0]?.position && ` from session ${each.changes[0].position}`}
                </span>
              </button>
            ))}
          </div>
        </Panel>
        <Panel name="History">
          <Scroller label="Changes">
            <ol class="tahi-trail">
              {item?.changes.map((change, at) => (
                <Entry key={at} change={change} earlier={item.changes.slice(0, at)} />
              ))}
            </ol>
          </Scroller>
        </Panel>
      </div>
    </>
  );
}
