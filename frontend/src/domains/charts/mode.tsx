import type { Mode } from "../mode";
import { FigureCompare } from "./compare";
import { FigureEditor } from "./editor";
import { FigureView } from "./view";
import "./figure.css";

export const mode: Mode = {
  tabs: { Edit: "Figure", Preview: "Source", Changes: "Compare" },
  Reading: FigureView,
  Canvas: FigureEditor,
  Compare: FigureCompare,
};
