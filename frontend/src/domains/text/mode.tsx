import { Markdown } from "../../parts/markdown";
import type { Mode } from "../mode";

export const mode: Mode = {
  tabs: { Edit: "Edit", Preview: "Preview", Changes: "Changes" },
  Reading: ({ text }) => <Markdown text={text} />,
  prose: true,
};
