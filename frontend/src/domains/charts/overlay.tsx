/** What lies over a figure: it takes the pointer and the keys, and outlines the selection. */

import type { Ref } from "preact";
import { useRef, useState } from "preact/hooks";
import { t } from "../../language";
import type { Editing } from "./editing";
import { canMove, canResize, keepsShape, type Scene, STILL, type Step } from "./scene";
import type { Part } from "./types";
import type { Box, Shown } from "./view";

const CORNERS = [-1, 1].flatMap((y) => [-1, 1].map((x) => ({ x, y })));
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
/** How far the pointer goes, in screen pixels, before a click becomes a drag. */
const SLACK = { mouse: 4, finger: 10 };
/** A finger hits what lies this many times further off than a mouse does. */
const REACH = 3;

interface Press {
  x: number;
  y: number;
  /** The selection was there before this press. */
  again: boolean;
  dragged: boolean;
  /** A finger on something other than the selection: it taps, or it scrolls the page. */
  loose: boolean;
  corner?: { x: number; y: number; box: Box };
}

/** The step that takes a corner along with the pointer and leaves the opposite one where it is. */
function stretch({ x, y, box }: NonNullable<Press["corner"]>, dx: number, dy: number, even: boolean): Step {
  const { width, height } = box;
  const within = (factor: number) => (Number.isFinite(factor) ? Math.min(10, Math.max(0.1, factor)) : 1);
  const along = 1 + (x * dx * width + y * dy * height) / (width ** 2 + height ** 2);
  const [sx, sy] = [within(even ? along : 1 + (x * dx) / width), within(even ? along : 1 + (y * dy) / height)];
  return { sx, sy, dx: (x * (sx - 1) * width) / 2, dy: (y * (sy - 1) * height) / 2 };
}

interface OverlayProps {
  editing: Editing;
  scene: Scene;
  shown: Shown;
  /** The id of the element that lists the keys. */
  help: string;
  comments: { quote: string; text: string }[];
  surface: Ref<HTMLDivElement>;
  onRetype(): void;
}

export function Overlay({ editing, scene, shown, help, comments, surface, onRetype }: OverlayProps) {
  const press = useRef<Press | undefined>(undefined);
  const [hovered, setHovered] = useState<Part>();
  const { scale } = shown;
  const { selected } = editing;

  const point = (event: MouseEvent): [number, number, number] => {
    const sheet = (event.currentTarget as HTMLElement).getBoundingClientRect();
    const fineness = (event as PointerEvent).pointerType === "touch" ? scale / REACH : scale;
    return [(event.clientX - sheet.x - shown.x) / scale, (event.clientY - sheet.y - shown.y) / scale, fineness];
  };
  const down = (event: PointerEvent) => {
    if (event.button !== 0 || !event.isPrimary) return;
    // A size that is being typed belongs to the part that is selected now.
    (event.currentTarget as HTMLElement).focus({ preventScroll: true });
    editing.finish();
    const [x, y, fineness] = point(event);
    const handle = CORNERS[Number((event.target as HTMLElement).dataset.corner)];
    const box = selected && scene.box(selected);
    const again = selected !== undefined && scene.holds(selected, x, y, fineness);
    const loose = event.pointerType === "touch" && !handle && !again;
    if (!handle && !again && !loose) editing.select(scene.partAt(x, y, fineness));
    press.current = { x, y, again, loose, dragged: false, corner: handle && box && { ...handle, box } };
    (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId);
    setHovered(undefined);
  };
  const move = (event: PointerEvent) => {
    if (!event.isPrimary) return;
    const [x, y] = point(event);
    const [from, part] = [press.current, editing.selected];
    if (!from) return setHovered(part && scene.holds(part, x, y, scale) ? part : scene.partAt(x, y, scale));
    const [dx, dy] = [x - from.x, y - from.y];
    from.dragged ||= Math.hypot(dx, dy) * scale > (event.pointerType === "touch" ? SLACK.finger : SLACK.mouse);
    if (!from.dragged || !part || from.loose) return;
    if (from.corner) editing.drag(stretch(from.corner, dx, dy, keepsShape(part) || event.shiftKey));
    else if (canMove(part)) editing.drag({ ...STILL, dx, dy });
  };
  const up = (event: PointerEvent) => {
    if (!event.isPrimary) return;
    const from = press.current;
    press.current = undefined;
    if (from?.dragged) editing.finish();
    else if (from?.loose) editing.select(scene.partAt(...point(event)));
    else if (from?.again && !from.corner) editing.select(scene.leafAt(...point(event)) ?? selected);
  };
  const abandon = () => {
    press.current = undefined;
    return editing.cancel();
  };
  const open = (event: MouseEvent) => {
    const leaf = scene.leafAt(...point(event));
    if (!leaf?.text) return;
    editing.select(leaf);
    onRetype();
  };

  const key = (event: KeyboardEvent) => {
    const part = selected ?? scene.whole;
    const arrow = ARROWS[event.key];
    const turn = { PageDown: 1, "]": 1, PageUp: -1, "[": -1 }[event.key];
    if (event.metaKey || (event.ctrlKey && !event.getModifierState("AltGraph"))) return;
    if (arrow && event.altKey) {
      const [sx, sy] = [1.05 ** arrow[0], 1.05 ** -arrow[1]];
      if (canResize(part)) editing.nudge(keepsShape(part) ? { sx: sx * sy, sy: sx * sy } : { sx, sy });
    } else if (arrow) {
      const far = event.shiftKey ? 20 : 2;
      if (canMove(part)) editing.nudge({ dx: arrow[0] * far, dy: arrow[1] * far });
    } else if (turn) {
      const row = scene.children(scene.part(part.parent) ?? scene.whole);
      editing.select(row.at((Math.max(row.indexOf(part), turn > 0 ? -1 : 0) + turn) % row.length));
    } else if (event.key === "Enter" || event.key === "F2") {
      if (part.text) onRetype();
      else editing.select(scene.children(part)[0] ?? part);
    } else if (event.key === "Escape") {
      if (!(press.current && abandon())) editing.select(scene.part(selected?.parent));
    } else if (event.key === "Delete" || event.key === "Backspace") {
      if (part !== scene.whole) editing.change({ delete: true });
    } else if (["+", "=", "-"].includes(event.key)) {
      if (canResize(part)) editing.grow(event.key !== "-");
    } else return;
    event.preventDefault();
    event.stopPropagation();
  };

  const placed = (part: Part | undefined) => {
    const box = part && scene.box(part);
    if (!box) return { display: "none" };
    const [left, top] = [shown.x + box.x * scale - 3, shown.y + box.y * scale - 3];
    return {
      left: `${left}px`,
      top: `${top}px`,
      width: `${box.width * scale + 6}px`,
      height: `${box.height * scale + 6}px`,
    };
  };
  const pointed = scene.part(hovered?.id);
  return (
    <div
      ref={surface}
      class="tahi-overlay"
      role="application"
      aria-label={t("Figure")}
      aria-describedby={help}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it is worked with the keys that its description lists
      tabIndex={0}
      data-grab={(pointed && canMove(pointed)) || undefined}
      onPointerDown={down}
      onTouchMove={(event) => press.current?.loose === false && event.touches.length === 1 && event.preventDefault()}
      onPointerMove={move}
      onPointerUp={up}
      onPointerCancel={abandon}
      onPointerLeave={() => setHovered(undefined)}
      onDblClick={open}
      onKeyDown={key}
    >
      {comments.map(({ quote, text }, index) => {
        const part = scene.figure.parts.find((each) => each.quote === quote);
        return <div key={index} class="tahi-outline tahi-remarked" title={text} style={placed(part)} />;
      })}
      {pointed !== selected && pointed !== scene.whole && <div class="tahi-outline" style={placed(pointed)} />}
      {selected && (
        <div class="tahi-outline tahi-selected" style={placed(selected)}>
          {canResize(selected) && CORNERS.map((_, index) => <i key={index} data-corner={index} />)}
        </div>
      )}
    </div>
  );
}
