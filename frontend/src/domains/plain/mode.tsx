import { later } from "../../language";
import type { Mode } from "../mode";

export const mode: Mode = {
  tabs: { Edit: later("Edit"), Changes: later("Changes") },
  Reading: ({ text }) => (
    <div class="tahi-diff tahi-markup" dir="auto">
      {text}
    </div>
  ),
};
