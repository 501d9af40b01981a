import { Button, focusPanel } from "../parts/controls";
import type { Link } from "../sync/link";
import type { Activity, SessionView } from "../types";

export interface SessionProps {
  link: Link;
  view: SessionView;
  activity: Activity | null;
}

/** Whether the agent has the turn, or is about to. */
export function agentBusy({ link, view }: SessionProps): boolean {
  return view.turn?.status === "running" || link.waiting("trigger", "replan").length > 0;
}

export function closed({ link, view }: SessionProps): boolean {
  return view.finished || link.waiting("finish", "skip").length > 0;
}

export function StartButton(props: SessionProps) {
  const start = () => {
    focusPanel();
    props.link.act("trigger");
  };
  return (
    <Button kind="primary" icon="play" disabled={agentBusy(props) || closed(props)} onClick={start}>
      Start the agent
    </Button>
  );
}
