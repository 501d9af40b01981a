import { t } from "../language";
import { Button } from "../parts/controls";
import type { Link } from "../sync/link";
import type { Activity, SessionView } from "../types";
import { goToPanel } from "./stacked";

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

/** Whether the next thing to do is to start the agent. */
export function unstarted(props: SessionProps): boolean {
  return !props.view.files.length && !props.view.turn?.error && !agentBusy(props) && !closed(props);
}

export function StartButton(props: SessionProps) {
  const start = (event: MouseEvent) => {
    goToPanel(event.currentTarget, "deliverable");
    props.link.act("trigger");
  };
  return (
    <Button kind="primary" icon="play" disabled={agentBusy(props) || closed(props)} onClick={start}>
      {t("Start the agent")}
    </Button>
  );
}
