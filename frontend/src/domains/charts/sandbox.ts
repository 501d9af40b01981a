/** A deliverable's page, made unable to run, load or go anywhere. The frame's sandbox and policy each hold alone. */
import DOMPurify from "dompurify";

const POLICY =
  "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; base-uri 'none'; form-action 'none'";

const policy = (more = "") => `<meta http-equiv="Content-Security-Policy" content="${POLICY}${more}">`;

/** The width that a page is laid out at, and the room round it into which a part can be dragged. */
export const PAGE = { width: 800, height: 600, margin: 120 };

/** What a frame starts as. Its policy stays in force when `show` replaces the rest. */
export const BLANK = `<!doctype html>${policy()}`;

const HOUSE_STYLE = `
  html { position: relative; width: ${PAGE.width}px; margin: ${PAGE.margin}px !important; overflow: hidden !important }
  * { animation-delay: 0s !important; animation-duration: 0s !important; transition: none !important }
  body * { pointer-events: auto !important }`;

const NEVER_KEPT = /^(on|name$|(form)?action$|target$|ping$|srcset$|autofocus$|contenteditable$|tabindex$)/;

export function show(frame: Document, text: string): void {
  const root = DOMPurify.sanitize(text, {
    WHOLE_DOCUMENT: true,
    RETURN_DOM: true,
    ADD_TAGS: ["use", "foreignObject"],
    ADD_ATTR: (name) => !NEVER_KEPT.test(name),
    FORBID_TAGS: ["form", "audio", "video", "dialog"],
    FORBID_ATTR: ["name", "target", "srcset", "tabindex"],
    HTML_INTEGRATION_POINTS: { foreignobject: true },
    SANITIZE_DOM: false, // it would drop id="title", and the style that goes with it
  }) as HTMLElement;
  for (const element of root.querySelectorAll("[*|href], [src]")) {
    for (const { name, value } of [...element.attributes]) {
      const inside = /^(#|data:image\/)/.test(value) && !element.matches("a, area");
      if (/(^|:)(href|src)$/.test(name) && !inside) element.removeAttribute(name);
    }
  }
  const style = root.ownerDocument.createElement("style");
  style.textContent = HOUSE_STYLE;
  root.querySelector("head")?.append(style);
  frame.documentElement.replaceWith(root);
}

/** A page with its scripts, for a frame of no origin. It sits in a second frame, which the first keeps from leaving. */
export function withScripts(text: string): string {
  const inner = document.createElement("iframe");
  inner.setAttribute("sandbox", "allow-scripts");
  inner.title = "Page";
  inner.style.cssText = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0";
  inner.srcdoc = text;
  return `<!doctype html>${policy("; script-src 'unsafe-inline' 'unsafe-eval'")}${inner.outerHTML}`;
}
