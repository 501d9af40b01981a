/** What to say when a task is open in two tabs, and when the other one has finished it. */

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { t } from "../language";
import { Button, focusPanel } from "../parts/controls";
import { Field } from "../parts/forms";
import { Shelf } from "../sync/storage";

const TYPED = ["draft:", "action:", "failure:", "field:message", "field:comment:", "field:add_"];

export function OtherTab({ session }: { session: string }) {
  const [others, setOthers] = useState<number[]>([]);
  useLayoutEffect(() => {
    const channel = new BroadcastChannel(`tahi:${session}`);
    const tab = performance.timeOrigin;
    const say = (word: string) => channel.postMessage({ tab, word });
    const leave = () => say("gone");
    channel.onmessage = ({ data }) => {
      if (data.tab === tab) return;
      setOthers((known) => [...known.filter((each) => each !== data.tab), ...(data.word === "gone" ? [] : [data.tab])]);
      if (data.word === "new") say("here");
    };
    say("new");
    window.addEventListener("pagehide", leave);
    return () => {
      window.removeEventListener("pagehide", leave);
      leave();
      channel.close();
    };
  }, [session]);
  if (!others.length) return null;
  return (
    <div class="tahi-notice" data-tone="unsure" role="status">
      <p>
        <b>{t("This task is also open in another tab.")}</b>{" "}
        {t("What you type in either is kept, but it is simplest to close one.")}
      </p>
      <Button kind="quiet" onClick={() => setOthers([])}>
        {t("Dismiss")}
      </Button>
    </div>
  );
}

interface Left {
  time: number;
  value?: Left | string;
  text?: unknown;
  args?: { text?: unknown };
}

function textOf(left: Left | string): string {
  if (typeof left !== "string" && left.value) return textOf(left.value);
  const text = typeof left === "string" ? left : (left.text ?? left.args?.text);
  return typeof text === "string" ? text.trim() : "";
}

/** Text that this browser still holds for a finished session. */
export function Stranded({ session }: { session: string }) {
  const shelf = useMemo(() => new Shelf(session), [session]);
  const [texts, setTexts] = useState<string[]>([]);
  useLayoutEffect(() => {
    const left = TYPED.flatMap((start) => shelf.list<Left>(start)).map(([, each]) => textOf(each));
    setTexts([...new Set(left.filter(Boolean))]);
  }, [shelf]);
  if (!texts.length) return null;
  const discard = () => {
    focusPanel();
    shelf.clear();
    setTexts([]);
  };
  return (
    <div class="tahi-notice" data-tone="unsure" role="alert">
      <p>
        {t(
          "The previous task was finished, perhaps in another tab, before this text was saved. Copy it if you need it.",
        )}
      </p>
      <Field label={t("Your text, not saved")} value={texts.join("\n\n")} onInput={() => {}} readOnly />
      <Button kind="quiet" onClick={discard}>
        {t("Discard")}
      </Button>
    </div>
  );
}
