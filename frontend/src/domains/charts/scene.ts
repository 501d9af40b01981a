/**
 * The parts of a figure on its shown page: what is under the pointer, and how an edit will look. The source is changed
 * by the kernel alone, so what is done to the page here lasts only until the next version arrives.
 */
import type { Figure, FigureEdit, Part } from "./types";
import { type Box, drawn, union } from "./view";

/** A first click takes the whole of these, and a second goes inside. */
const TAKEN_WHOLE = /^(legend|grid|.*axis (labels|ticks))$/;
const NEARBY = [0, 3, 6].flatMap((r) => (r ? [0, 1, 2, 3, 4, 5, 6, 7] : [0]).map((turn) => [r, (turn * Math.PI) / 4]));

/** A move and a scaling about the centre, in the page's pixels. */
export interface Step {
  dx: number;
  dy: number;
  sx: number;
  sy: number;
}

export const STILL: Step = { dx: 0, dy: 0, sx: 1, sy: 1 };

function inSvg(element: Element): element is SVGGraphicsElement {
  return Boolean((element as SVGElement).ownerSVGElement);
}

function toPage(element: Node | null): DOMMatrix {
  return DOMMatrix.fromMatrix((element as SVGGraphicsElement).getScreenCTM?.() ?? undefined);
}

function contains(box: Box | undefined, x: number, y: number): boolean {
  return box !== undefined && x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height;
}

const rounded = (value: number, digits = 1) => Number(value.toFixed(digits));

export class Scene {
  readonly whole: Part;
  private readonly byId: Map<string, Part>;
  private readonly elements = new Map<number, HTMLElement | SVGElement>();

  constructor(
    readonly figure: Figure,
    private readonly page: Document,
  ) {
    this.byId = new Map(figure.parts.map((part) => [part.id, part]));
    this.whole = figure.parts[0] as Part;
  }

  part(id: string | null | undefined): Part | undefined {
    return this.byId.get(id ?? "");
  }

  /** A part and those that hold it, smallest first. */
  lineage(part: Part | undefined): Part[] {
    return part ? [part, ...this.lineage(this.part(part.parent))] : [];
  }

  children(part: Part): Part[] {
    const found = this.figure.parts.filter((each) => each.parent === part.id && !each.gone);
    return found.sort((a, b) => rank(a) - rank(b) || (a.leaves[0] ?? 0) - (b.leaves[0] ?? 0));
  }

  box(part: Part): Box | undefined {
    const whole = part.role === "figure" || part.role === "chart";
    if (whole && part.nodes.length) return union(this.find(part.nodes).flatMap(drawn));
    return union(this.find(part.leaves).flatMap(drawn));
  }

  /** The text or shape at a point of the page, or close to it, since lines are thin. */
  leafAt(x: number, y: number, scale: number): Part | undefined {
    for (const [radius = 0, angle = 0] of NEARBY) {
      const [a, b] = [x + (radius * Math.cos(angle)) / scale, y + (radius * Math.sin(angle)) / scale];
      for (const element of this.page.elementsFromPoint(a, b)) {
        const part = this.part(element.closest("[data-tahi]")?.getAttribute("data-tahi"));
        if (part && part.role !== "background") return part;
      }
    }
    return undefined;
  }

  /** What a first click at a point selects. */
  partAt(x: number, y: number, scale: number): Part {
    const legend = this.figure.parts.find((part) => part.role === "legend" && contains(this.box(part), x, y));
    const leaf = this.leafAt(x, y, scale);
    return legend ?? this.lineage(leaf).find((part) => TAKEN_WHOLE.test(part.role)) ?? leaf ?? this.whole;
  }

  /** Whether a press at a point takes hold of `part`. A group of marks is held by a mark, not by the gaps. */
  holds(part: Part, x: number, y: number, scale: number): boolean {
    if (part === this.whole) return false;
    const leaf = this.leafAt(x, y, scale);
    const solid = part.text !== "" || /^(legend|group|chart)/.test(part.role);
    return leaf ? part.leaves.includes(leaf.leaves[0] ?? -1) : solid && contains(this.box(part), x, y);
  }

  /** A function that shows `part` one step from where it is now. */
  follow(part: Part): (step: Step) => void {
    const { x, y, width, height } = this.box(part) ?? { x: 0, y: 0, width: 0, height: 0 };
    const setters = this.find(part.nodes).map((element) => {
      const { style } = element;
      if (inSvg(element)) {
        element.ownerSVGElement?.style.setProperty("overflow", "visible");
        const [outer, own] = [toPage(element.parentNode).inverse(), toPage(element)];
        return ({ dx, dy, sx, sy }: Step) => {
          const step = new DOMMatrix().translate(dx, dy).scale(sx, sy, 1, x + width / 2, y + height / 2);
          Object.assign(style, { transformOrigin: "0 0", transformBox: "view-box" });
          style.transform = outer.multiply(step).multiply(own).toString();
        };
      }
      const now = this.page.defaultView?.getComputedStyle(element);
      const [a = 0, b = 0] = now?.translate.split(" ").map((each) => Number.parseFloat(each) || 0) ?? [];
      const [c = 1, d = c] = now?.scale.split(" ").map((each) => Number.parseFloat(each) || 1) ?? [];
      if (now?.display === "inline" && element.localName !== "svg") style.display = "inline-block";
      return ({ dx, dy, sx, sy }: Step) => {
        Object.assign(style, { translate: `${a + dx}px ${b + dy}px`, scale: `${c * sx} ${d * sy}` });
      };
    });
    return (step) => setters.forEach((set) => void set(step));
  }

  /** The edit that makes lasting a step that is being shown. */
  edit(part: Part, { dx, dy, sx, sy }: Step): FigureEdit {
    const [first] = this.find(part.nodes);
    let svg = first && inSvg(first) ? first.ownerSVGElement : null;
    while (svg?.ownerSVGElement) svg = svg.ownerSVGElement;
    const { a, d } = toPage(svg ?? this.page.body);
    const edit: FigureEdit = {};
    if (sx !== 1 || sy !== 1) edit.scale = [rounded(sx, 3), rounded(sy, 3)];
    if (part.role === "figure" || (part.role === "chart" && edit.scale)) return edit;
    if (dx || dy) edit.move = [rounded(dx / a), rounded(dy / d)];
    if (edit.move && !svg) edit.place = this.place(part);
    return edit;
  }

  /** Show an edit other than a step. */
  preview(part: Part, { text, colour, font_size, delete: deleted }: FigureEdit): void {
    for (const element of this.find(part.leaves)) {
      const size = Number.parseFloat(this.page.defaultView?.getComputedStyle(element).fontSize ?? "");
      if (font_size && part.size) element.style.fontSize = `${(size * font_size) / part.size}px`;
      if (text !== undefined && element.localName !== "g") element.textContent = text;
      if (deleted) element.style.display = "none";
    }
    for (const [node, property] of colour ? part.paints : []) {
      this.find([node])[0]?.style.setProperty(property, colour ?? "", "important");
    }
    Object.assign(part, { text: text ?? part.text, size: font_size ?? part.size, gone: deleted });
    part.colour = colour ?? part.colour;
  }

  /** The side of the plot that a part is on. For SVG the kernel works this out from the source. */
  private place(part: Part): string {
    const others = this.figure.parts.filter((each) => /(mark|frame|line|tick)$/.test(each.role) && each !== part);
    const [own, plot] = [this.box(part), union(this.find(others.flatMap((each) => each.nodes)).flatMap(drawn))];
    if (!own || !plot) return "";
    const [x, y] = [own.x + own.width / 2 - plot.x, own.y + own.height / 2 - plot.y];
    const beyond = { top: -y, bottom: y - plot.height, left: -x, right: x - plot.width };
    const [side, distance] = Object.entries(beyond).reduce((a, b) => (b[1] > a[1] ? b : a));
    if (distance >= 0) return side;
    const row = ["top", "", "bottom"][Math.floor((3 * y) / plot.height)];
    return `${row} ${["left", "", "right"][Math.floor((3 * x) / plot.width)]}`.trim() || "middle";
  }

  private find(numbers: number[]): (HTMLElement | SVGElement)[] {
    if (!this.elements.values().next().value?.isConnected) {
      this.elements.clear();
      for (const element of this.page.querySelectorAll<HTMLElement>("[data-tahi]")) {
        this.elements.set(Number(element.getAttribute("data-tahi")), element);
      }
    }
    return numbers.flatMap((number) => this.elements.get(number) ?? []);
  }
}

/** Titles and legends come first in a list, and scenery last. */
function rank({ role }: Part): number {
  return /title$/.test(role) ? 0 : role === "legend" ? 1 : /^(background|frame|grid)/.test(role) ? 3 : 2;
}

/** Whether a part is nothing but text, so that its size is a font size. */
export function isText(part: Part): boolean {
  return part.size !== null && (part.text !== "" || part.role.endsWith("labels"));
}

export function canMove(part: Part): boolean {
  return part.role !== "figure" && part.role !== "background";
}

export function canResize(part: Part): boolean {
  return part.role !== "background" && part.nodes.length > 0;
}

/** Whether a part keeps its shape when it is resized. */
export function keepsShape(part: Part): boolean {
  return part.size !== null || part.role === "figure" || part.role === "chart";
}
