import { later } from "../../language";
import type { Mode } from "../mode";
import { FigureCompare } from "./compare";
import { FigureEditor } from "./editor";
import { FigureView } from "./view";
import "./figure.css";

export const mode: Mode = {
  tabs: { Edit: later("Figure"), Preview: later("Source"), Changes: later("Compare") },
  markup: true,
  Reading: FigureView,
  Canvas: FigureEditor,
  Compare: FigureCompare,
};
