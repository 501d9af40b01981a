import type { Mode } from "../mode";

export const mode: Mode = {
  tabs: { Edit: "Edit", Changes: "Changes" },
  Reading: ({ text }) => <div class="tahi-diff tahi-markup">{text}</div>,
};
