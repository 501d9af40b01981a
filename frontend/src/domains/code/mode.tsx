/** Python, with syntax colours and line numbers. */

import { indentWithTab } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter, highlightTree } from "@lezer/highlight";
import type { ComponentChildren } from "preact";
import { later } from "../../language";
import type { Mode } from "../mode";
import "./code.css";

/** The stretches are parsed as one text, so that a change inside a long string is coloured as a string. */
function paint(stretches: string[]): ComponentChildren[] {
  const text = stretches.join("");
  const tree = pythonLanguage.parser.parse(text);
  let at = 0;
  return stretches.map((stretch) => {
    const [tokens, end]: [ComponentChildren[], number] = [[], at + stretch.length];
    const add = (from: number, to: number, names: string) => {
      tokens.push(text.slice(at, from), <span class={names}>{text.slice(from, to)}</span>);
      at = to;
    };
    if (stretch) highlightTree(tree, classHighlighter, add, at, end);
    tokens.push(text.slice(at, end));
    at = end;
    return tokens;
  });
}

export const mode: Mode = {
  tabs: { Edit: later("Edit"), Changes: later("Changes") },
  markup: true,
  Reading: ({ text }) => (
    <div class="tahi-diff tahi-markup" data-mode="code" dir="ltr">
      {paint([text])}
    </div>
  ),
  extensions: [
    pythonLanguage,
    syntaxHighlighting(classHighlighter),
    lineNumbers(),
    bracketMatching(),
    indentUnit.of("    "),
    indentOnInput(),
    keymap.of([indentWithTab]),
  ],
  paint,
};
