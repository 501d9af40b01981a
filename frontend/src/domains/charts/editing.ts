/**
 * One figure between the editor and the log. An edit shows at once and leaves as an action that names the version it
 * was made on. The page is replaced only when every edit has been answered and none is under way.
 */
import type { Link } from "../../sync/link";
import { isText, Scene, STILL, type Step } from "./scene";
import type { Figure, FigureEdit, Part } from "./types";

export const FIGURE_ACTIONS = ["edit_figure", "undo", "redo"];
const PAUSE = 500;

export class Editing {
  scene?: Scene;
  selected?: Part;
  /** The page shows something that its version does not hold. */
  touched = false;
  onUpdate = () => {};

  private gesture?: { part: Part; show(step: Step): void; step: Step };
  private timer?: number;
  private page?: Document;

  constructor(
    private readonly link: Link,
    private readonly file: string,
  ) {}

  get busy(): boolean {
    return this.gesture !== undefined || this.link.waiting(...FIGURE_ACTIONS).length > 0;
  }

  /** Take up a version, and keep the selection if that part is still there. */
  look(figure: Figure, page: Document): Scene {
    if (this.scene?.figure === figure && this.page === page) return this.scene;
    this.page = page;
    this.scene = new Scene(figure, page);
    const was = this.selected;
    const same = this.scene.part(was?.id);
    // A group can change its role: bars that are given one colour become a series.
    const alike = (part: Part) => part.leaves.length === was?.leaves.length && part.leaves[0] === was.leaves[0];
    this.selected = same?.role === was?.role ? same : was?.text ? undefined : figure.parts.findLast(alike);
    this.touched = false;
    return this.scene;
  }

  select(part: Part | undefined): void {
    if (part !== this.selected) this.finish();
    this.selected = part;
    this.onUpdate();
  }

  /** Show the selection `step` from where this gesture found it. */
  drag(step: Step): void {
    const { scene, selected: part } = this;
    if (!scene || !part) return;
    this.gesture ??= { part, show: scene.follow(part), step };
    this.gesture.step = step;
    this.gesture.show(step);
    this.touched = true;
    this.onUpdate();
  }

  /** Go a little further. Presses that follow each other make one edit. */
  nudge(more: Partial<Step>): void {
    const [was, by] = [this.gesture?.step ?? STILL, { ...STILL, ...more }];
    const within = (factor: number) => Math.min(10, Math.max(0.1, factor));
    this.drag({ dx: was.dx + by.dx, dy: was.dy + by.dy, sx: within(was.sx * by.sx), sy: within(was.sy * by.sy) });
    window.clearTimeout(this.timer);
    this.timer = window.setTimeout(this.finish, PAUSE);
  }

  grow(larger: boolean): void {
    const part = this.selected;
    const factor = larger ? 1.1 : 1 / 1.1;
    if (part?.size && isText(part)) this.change({ font_size: Math.max(1, Math.round(part.size) + (larger ? 1 : -1)) });
    else this.nudge({ sx: factor, sy: factor });
  }

  cancel(): boolean {
    const { gesture } = this;
    gesture?.show(STILL);
    this.gesture = undefined;
    this.onUpdate();
    return gesture !== undefined;
  }

  readonly finish = (): void => {
    const { gesture, scene } = this;
    window.clearTimeout(this.timer);
    this.gesture = undefined;
    if (!gesture || !scene) return;
    const { part, step } = gesture;
    if (part.size && isText(part) && step.sx !== 1) {
      gesture.show(STILL);
      this.change({ font_size: Math.max(1, Math.round(part.size * step.sx)) });
    } else {
      const edit = scene.edit(part, step);
      if (edit.move || edit.scale) this.send(part, edit);
    }
    this.onUpdate();
  };

  change(edit: FigureEdit): void {
    this.finish();
    const part = this.selected;
    if (!part) return;
    this.scene?.preview(part, edit);
    this.touched = true;
    if (edit.delete) this.selected = undefined;
    this.send(part, edit);
  }

  history(name: "undo" | "redo"): void {
    this.finish();
    this.link.act(name, { file: this.file });
  }

  private send(part: Part, edit: FigureEdit): void {
    this.link.act("edit_figure", { part: part.id, file: this.file, base: this.scene?.figure.version, ...edit });
  }
}
