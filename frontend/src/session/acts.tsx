/** What the agent read and ran, and the files that came with the task. See `tahi_nb.widgets.acts`. */
import { t, tx } from "../language";

export interface Act {
  kind: "file_read" | "execute" | "ask";
  target: string;
  output: string;
  problem: string;
}

export interface Attachment {
  name: string;
  size?: string;
  /** The header comes first. */
  rows?: string[][];
  text?: string;
  image?: string;
  note?: string;
}

export function ActLine({ act: { kind, target, output, problem } }: { act: Act }) {
  if (kind === "ask") return <p class="tahi-act tahi-asking">{t("The agent is waiting for your answer.")}</p>;
  if (kind === "file_read") {
    return <p class="tahi-act">{tx("Read {file}", { file: <code dir="ltr">{target}</code> })}</p>;
  }
  const [first = "", ...rest] = target.trim().split("\n");
  const brief = first.length > 60 || rest.length > 0 ? `${first.slice(0, 60)}…` : first;
  return (
    <details class="tahi-act">
      <summary>
        {tx("Ran {command}", { command: <code dir="ltr">{brief}</code> })}
        {problem && <span class="tahi-act-problem"> {t("(it failed)")}</span>}
      </summary>
      {brief !== first && <pre dir="ltr">{target}</pre>}
      <pre dir="auto">{output.trimEnd() || t("It printed nothing.")}</pre>
      {problem && <p class="tahi-act-problem">{problem}</p>}
    </details>
  );
}

function Rows({ rows: [header = [], ...rows] }: { rows: string[][] }) {
  return (
    <table dir="auto">
      <thead>
        <tr>
          {header.map((cell, index) => (
            <th key={index} scope="col">
              {cell}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, line) => (
          <tr key={line}>
            {row.map((cell, index) => (
              <td key={index}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Attachments({ files = [] }: { files?: Attachment[] }) {
  return (
    <>
      {files.map(({ name, size, rows, text, image, note }) => (
        <details key={name} class="tahi-attachment" open={files.length === 1}>
          <summary>
            <b dir="auto">{name}</b> {size}
          </summary>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
          <section aria-label={name} tabIndex={0}>
            {rows && <Rows rows={rows} />}
            {text !== undefined && <pre dir="auto">{text}</pre>}
            {image && <img src={image} alt={name} />}
          </section>
          {note && <p>{note}</p>}
        </details>
      ))}
    </>
  );
}
