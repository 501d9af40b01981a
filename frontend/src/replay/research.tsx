/** The screens on which a researcher reads a study. */
import type { Link } from "../sync/link";
import { Blind, type BlindView } from "./blind";
import { Histories, type HistoriesView } from "./histories";
import { Replay, type ReplayView } from "./replay";

interface ResearchProps {
  screen: string;
  link: Link;
  view: ReplayView & BlindView & HistoriesView;
  problem: string;
}

export function Research({ screen, ...props }: ResearchProps) {
  if (screen === "blind") return <Blind {...props} />;
  return screen === "histories" ? <Histories {...props} /> : <Replay {...props} />;
}
