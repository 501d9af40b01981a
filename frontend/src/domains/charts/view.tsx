/** An HTML or SVG deliverable as it looks, in a frame that runs nothing, scaled to the room that it has. */
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BLANK, PAGE, show, withScripts } from "./sandbox";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** A shown page. Its point (a, b) is at (x + a * scale, y + b * scale) on the sheet. */
export interface Shown {
  page: Document;
  scale: number;
  x: number;
  y: number;
}

const EDGE = 20;
const [SMALLEST, LARGEST] = [0.2, 1.25];

export function union(boxes: Box[]): Box | undefined {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, width, height } of boxes) {
    if (!width && !height) continue;
    [left, top] = [Math.min(left, x), Math.min(top, y)];
    [right, bottom] = [Math.max(right, x + width), Math.max(bottom, y + height)];
  }
  return left < Infinity ? { x: left, y: top, width: right - left, height: bottom - top } : undefined;
}

/** Where an element draws. A heading is as wide as its words, and not as the page. */
export function drawn(element: Element): Box[] {
  if (element.namespaceURI?.endsWith("svg")) return [element.getBoundingClientRect()];
  const style = element.ownerDocument.defaultView?.getComputedStyle(element);
  const filled = style?.backgroundColor !== "rgba(0, 0, 0, 0)" && element.localName !== "body";
  const own = filled || element.matches("img, td, th") ? [element.getBoundingClientRect()] : [];
  return [...element.childNodes].reduce<Box[]>((boxes, child) => {
    if (child.nodeType === Node.ELEMENT_NODE) return boxes.concat(drawn(child as Element));
    const range = element.ownerDocument.createRange();
    range.selectNode(child);
    return child.textContent?.trim() ? boxes.concat(range.getBoundingClientRect()) : boxes;
  }, own);
}

function layOut(frame: HTMLIFrameElement, page: Document, text: string): Box {
  const resize = (width: number, height: number) => {
    frame.style.width = `${Math.min(width, 8000)}px`;
    frame.style.height = `${Math.min(height, 16000)}px`;
  };
  const measure = () => union(page.body ? drawn(page.body) : []) ?? { x: 0, y: 0, width: 320, height: 120 };
  const [width, height] = [PAGE.width + 2 * PAGE.margin, PAGE.height + 2 * PAGE.margin];
  resize(width, height);
  show(page, text);
  const box = measure();
  resize(Math.max(width, box.x + box.width + PAGE.margin), Math.max(height, box.y + box.height + PAGE.margin));
  return measure();
}

interface FigureProps {
  text: string;
  label: string;
  /** Show it at its own size, with scroll bars. */
  actualSize?: boolean;
  /** Draw it afresh when this changes, though the text is the same. */
  edition?: unknown;
  /** What to lay over it. */
  children?: ComponentChildren;
  onShown?(shown: Shown): void;
}

export function FigureView({ text, label, actualSize, edition, children, onShown }: FigureProps) {
  const stage = useRef<HTMLDivElement>(null);
  const frame = useRef<HTMLIFrameElement>(null);
  const [page, setPage] = useState<Document>();
  const [content, setContent] = useState<Box>();
  const [room, setRoom] = useState({ width: 0, height: 0 });
  const visible = room.width > 0;

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setRoom(entry.contentRect));
    if (stage.current) observer.observe(stage.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (frame.current && page?.defaultView && visible) setContent(layOut(frame.current, page, text));
  }, [page, text, edition, visible]);
  // A frame loads again whenever Jupyter moves its cell. Its very first document has no policy, and is left empty.
  const loaded = () => {
    const inside = frame.current?.contentDocument;
    if (inside?.URL === "about:srcdoc") setPage(inside);
  };

  const box = content ?? { x: 0, y: 0, width: 1, height: 1 };
  const fitting = Math.min((room.width - 2 * EDGE) / box.width, (room.height - 2 * EDGE) / box.height);
  const scale = actualSize ? 1 : Math.max(SMALLEST, Math.min(LARGEST, fitting));
  const width = Math.floor(Math.max(room.width, box.width * scale + 2 * EDGE));
  const height = Math.floor(Math.max(room.height, box.height * scale + 2 * EDGE));
  const x = Math.round((width - box.width * scale) / 2 - box.x * scale);
  const y = Math.round((height - box.height * scale) / 2 - box.y * scale);
  useLayoutEffect(() => void (page && content && onShown?.({ page, scale, x, y })), [page, content, scale, x, y]);
  return (
    <div class="tahi-stage" ref={stage} dir="ltr">
      <div class="tahi-sheet" style={{ width: `${width}px`, height: `${height}px` }}>
        <div class="tahi-zoom" style={{ transform: `translate(${x}px, ${y}px) scale(${scale})` }}>
          <iframe ref={frame} title={label} sandbox="allow-same-origin" srcdoc={BLANK} tabIndex={-1} onLoad={loaded} />
        </div>
        {children}
      </div>
    </div>
  );
}

/** The page with its scripts running, for a study that allows them. */
export function ScriptedView({ text, label }: { text: string; label: string }) {
  return <iframe key={text} class="tahi-stage" title={label} sandbox="allow-scripts" srcdoc={withScripts(text)} />;
}
