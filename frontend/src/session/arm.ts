/** What the session's arm lets the person see and do. */
import { t } from "../language";
import type { OwnView } from "../own/widget";
import type { ContextView, SessionView } from "../types";
import { agentBusy, type SessionProps } from "./shared";

export type Channel = "plan" | "deliverable" | "message" | "rubric";

export interface BenchView extends SessionView {
  channels: Channel[];
  shows_plan: boolean;
  /** Without an agent the person writes alone. */
  has_agent: boolean;
  timed: boolean;
  /** The task's time has run out, and the person has yet to go on. `finished` is then true. */
  time_up: boolean;
  /** Whether all arms are to look alike. */
  same: boolean;
  active_seconds: number;
  practice: boolean;
  /** The id of the session before. */
  earlier: string | null;
  /** The agent's memory and skills, if the arm shows them. */
  context?: Omit<ContextView, "id">;
  /** The study's own widgets. */
  panels?: OwnView[];
}

export interface BenchProps extends SessionProps {
  view: BenchView;
}

/** An editor's props: read-only if its channel is off, or while a turn is held back from the screen. */
export function through(props: BenchProps, channel: Channel): BenchProps {
  const { view } = props;
  const offered = view.channels.includes(channel) || (channel === "deliverable" && view.alone);
  const open = offered && !(view.same && agentBusy(props));
  const toStart = channel === "deliverable" && !view.files.length;
  if (open || toStart || view.finished) return props;
  const locked = offered ? t("You can edit again when the agent has finished") : t("Read only");
  return { ...props, view: { ...view, finished: true, locked } };
}
