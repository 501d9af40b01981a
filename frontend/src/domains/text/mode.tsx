import { later } from "../../language";
import { Markdown } from "../../parts/markdown";
import type { Mode } from "../mode";

export const mode: Mode = {
  tabs: { Edit: later("Edit"), Preview: later("Preview"), Changes: later("Changes") },
  Reading: ({ text }) => <Markdown text={text} />,
  prose: true,
};
