/** Deleting one thing from a list, and taking that back. */
import { t } from "../language";
import type { Arguments, Link } from "../sync/link";
import { Button, focusPanel } from "./controls";

const DOUBLE_CLICK = 500;
const SAME_SPOT = 12;

/** What slides under the pointer when a row goes must not get the second half of a double click. */
export function ignoreRepeat(first: MouseEvent): void {
  const listen = (next: MouseEvent) => {
    const near = Math.hypot(next.clientX - first.clientX, next.clientY - first.clientY) < SAME_SPOT;
    if (next.detail > 1 || (next.detail && near && next.timeStamp - first.timeStamp < DOUBLE_CLICK)) {
      next.preventDefault();
      next.stopPropagation();
    } else window.removeEventListener("click", listen, true);
  };
  window.addEventListener("click", listen, true);
}

/** Take the action `name`, and offer the action `undo` with the same arguments. */
export function remove(link: Link, name: string, undo: string, args: Arguments, text: string): void {
  link.offerUndo({ ...link.action(undo, args), text });
  link.act(name, args);
}

interface BinProps {
  link: Link;
  label: string;
  name: string;
  undo: string;
  id: string;
  text: string;
  /** Show the label in place of the icon. */
  worded?: boolean;
}

export function Bin({ link, label, name, undo, id, text, worded }: BinProps) {
  const press = (event: MouseEvent) => {
    ignoreRepeat(event);
    focusPanel();
    remove(link, name, undo, { id }, text);
  };
  const disabled = link.waiting(name).some(({ args }) => args.id === id);
  return (
    <Button kind="quiet" icon={worded ? undefined : "remove"} label={label} disabled={disabled} onClick={press}>
      {worded && label}
    </Button>
  );
}

/** The latest deletion that the action `undo` can take back. Undoing it shows the one before. */
export function Deleted({ link, undo }: { link: Link; undo: string }) {
  const offers = link.undos.filter(({ name }) => name === undo);
  const last = offers.at(-1);
  if (!last) return null;
  const restore = (event: MouseEvent) => {
    ignoreRepeat(event);
    if (offers.length === 1) focusPanel();
    link.dropUndos([last]);
    link.act(last.name, last.args, last.target);
  };
  const dismiss = () => {
    focusPanel();
    link.dropUndos(offers);
  };
  return (
    <div class="tahi-deleted">
      <span class="tahi-note" role="status" title={last.text}>
        {t("Deleted “{text}”", { text: last.text })}
      </span>
      <Button icon="undo" onClick={restore}>
        {t("Undo")}
      </Button>
      <Button icon="cross" label={t("Dismiss")} onClick={dismiss} />
    </div>
  );
}
