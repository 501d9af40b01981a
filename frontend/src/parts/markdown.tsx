/** Markdown from people and models. It can neither run nor load anything: HTML stays text and an image is a link. */
import DOMPurify from "dompurify";
import MarkdownIt from "markdown-it";
import { useLayoutEffect, useRef } from "preact/hooks";

const markdown = new MarkdownIt({ html: false, linkify: false, breaks: true }).disable("image");

const TAGS = "p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong s a table thead tbody tr th td";

function sanitised(text: string): DocumentFragment | string {
  const fragment = DOMPurify.sanitize(markdown.render(text), {
    ALLOWED_TAGS: TAGS.split(" "),
    ALLOWED_ATTR: ["href", "start"],
    ADD_URI_SAFE_ATTR: ["start"],
    ALLOWED_URI_REGEXP: /^(?:https?|mailto):/i,
    RETURN_DOM_FRAGMENT: true,
  });
  if (!fragment) return text;
  for (const link of fragment.querySelectorAll("a")) {
    link.target = "_blank";
    link.rel = "noopener noreferrer";
    link.title = link.href;
  }
  for (const block of fragment.children) block.setAttribute("dir", block.localName === "pre" ? "ltr" : "auto");
  return fragment;
}

export function Markdown({ text }: { text: string }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.replaceChildren(sanitised(text)), [text]);
  return <div class="tahi-markdown" ref={box} />;
}
