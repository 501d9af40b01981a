/** A coder's own codes on one event. */
import { Button } from "../parts/controls";
import { Field } from "../parts/forms";
import { Deleted, remove } from "../parts/removal";
import { useKept } from "../sync/hooks";
import type { Link } from "../sync/link";

export interface Tag {
  event: string;
  code: string;
  note: string;
}

/** The stored tags, with what is still on its way to the kernel laid over them. */
export function withWaiting(link: Link, stored: Tag[]): Tag[] {
  return link.waiting("tag", "untag").reduce((tags, { name, args }) => {
    const others = tags.filter(({ event, code }) => event !== args.event || code !== args.code);
    const added = { event: String(args.event), code: String(args.code), note: String(args.text ?? "") };
    return name === "tag" ? [...others, added] : others;
  }, stored);
}

export function toggle(link: Link, session: string, event: string, code: string, tags: Tag[]): void {
  const on = tags.some((tag) => tag.event === event && tag.code === code);
  link.dropUndos(link.undos.filter(({ args }) => args.event === event && args.code === code));
  if (on) remove(link, "untag", "tag", { session, event, code }, code);
  else link.act("tag", { session, event, code });
}

function Note({ link, session, tag: { event, code, note } }: { link: Link; session: string; tag: Tag }) {
  const [typed, setTyped] = useKept<{ text: string }>(link, `note:${event}:${code}`);
  const save = () => {
    if (typed && typed.text !== note) link.act("tag", { session, event, code, text: typed.text });
    setTyped(undefined);
  };
  return (
    <div class="tahi-row" onFocusOut={save}>
      <Field
        label={`Note on ${code}`}
        placeholder={`Note on “${code}”`}
        value={typed?.text ?? note}
        onInput={(text) => setTyped({ text })}
        onEnter={save}
      />
    </div>
  );
}

interface TaggerProps {
  link: Link;
  session: string;
  event: string;
  codes: string[];
  tags: Tag[];
}

export function Tagger({ link, session, event, codes, tags }: TaggerProps) {
  const [fresh = "", setFresh] = useKept<string>(link, "code");
  const here = tags.filter((tag) => tag.event === event);
  const has = (code: string) => here.some((tag) => tag.code === code);
  const add = () => {
    const code = fresh.trim().replace(/\s+/g, " ");
    if (code && !has(code)) link.act("tag", { session, event, code });
    setFresh("");
  };
  return (
    <section class="tahi-tagger" aria-label="Codes">
      <div class="tahi-row">
        {codes.map((code, at) => (
          <Button
            key={code}
            label={code}
            pressed={has(code)}
            onClick={({ detail }) => detail < 2 && toggle(link, session, event, code, tags)}
          >
            {at < 9 && <kbd>{at + 1}</kbd>}
            <span class="tahi-clip">{code}</span>
          </Button>
        ))}
        <Field label="New code" placeholder="New code, then Enter" value={fresh} onInput={setFresh} onEnter={add} />
      </div>
      {here.map((tag) => (
        <Note key={`${event}:${tag.code}`} link={link} session={session} tag={tag} />
      ))}
      <Deleted link={link} undo="tag" />
    </section>
  );
}
