/** The pages that are mostly text. */
import { useLayoutEffect, useState } from "preact/hooks";
import { Button, count } from "../parts/controls";
import { Markdown } from "../parts/markdown";
import { pulse } from "../sync/served";
import { Shelf } from "../sync/storage";
import { comeBack, Submit } from "./parts";
import type { PageProps } from "./types";

export function Consent(props: PageProps) {
  const { view } = props;
  return (
    <>
      {view.agreed && (
        <div class="tahi-notice" data-tone="unsure">
          <p>This text has changed since you agreed to it. Please read it again. Your work is safe.</p>
        </div>
      )}
      <Markdown text={view.text} />
      {pulse() && <p class="tahi-note">This page’s address is your private link. Bookmark it, and do not share it.</p>}
      <div class="tahi-actions">
        <Submit {...props} name="consent">
          I agree to take part
        </Submit>
        <Submit {...props} name="decline" kind="plain" doubt="You will not take part in the study." yes="Yes, decline">
          I do not agree
        </Submit>
      </div>
    </>
  );
}

export function Declined(props: PageProps) {
  const { agreed, open, text } = props.view;
  const [reading, setReading] = useState(false);
  return (
    <>
      <h1>You have declined</h1>
      <p>
        {agreed
          ? "Nothing more is collected. The work that you did before is kept, unless you choose Withdraw."
          : "Only that choice was recorded. You can close this page."}
      </p>
      {reading && <Markdown text={text} />}
      {open && (
        <div class="tahi-actions">
          <Button pressed={reading} onClick={() => setReading(!reading)}>
            Read the text again
          </Button>
          {reading && (
            <Submit {...props} name="consent">
              I agree to take part
            </Submit>
          )}
        </div>
      )}
    </>
  );
}

export function Debrief(props: PageProps) {
  const { text, identical = 0 } = props.view;
  return (
    <>
      <Markdown text={text} />
      {identical > 0 && (
        <p class="tahi-note">
          You were not asked to compare {count(identical, "set")} of drafts that came out the same.
        </p>
      )}
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          Show my completion code
        </Submit>
      </div>
    </>
  );
}

export function Done({ view }: PageProps) {
  return (
    <>
      <h1>Thank you for taking part</h1>
      <p>This is your completion code. To see it another time, {comeBack()}.</p>
      <output class="tahi-code" aria-label="Completion code">
        {view.code}
      </output>
      {view.return_to && (
        <p>
          <a href={view.return_to} rel="noreferrer">
            Return to the recruitment platform
          </a>
        </p>
      )}
      <details>
        <summary>Read again what the study is about</summary>
        <Markdown text={view.text} />
      </details>
    </>
  );
}

export function Withdrawn({ link }: PageProps) {
  useLayoutEffect(() => {
    for (const session of link.shelf.get<string[]>("sessions") ?? []) new Shelf(session).clear();
    link.shelf.clear();
  }, [link]);
  return (
    <>
      <h1>You have left the study</h1>
      <p>Your work has been deleted from the study and from this browser. You can close this page.</p>
    </>
  );
}

export function Closed() {
  return (
    <>
      <h1>This link no longer works</h1>
      <p>Ask the researcher for your new one. Your saved work is safe.</p>
    </>
  );
}

export function Trouble({ view }: PageProps) {
  return (
    <>
      <h1>The study cannot go on just now</h1>
      <p>Your work is safe, and this page goes on by itself when it can. If it does not, tell the researcher this:</p>
      <p class="tahi-note">{view.text}</p>
    </>
  );
}

export function Resting() {
  return (
    <>
      <h1>Welcome back</h1>
      <p>The page paused while you were away. Your work is safe.</p>
      <div class="tahi-actions">
        <Button kind="primary" onClick={() => location.reload()}>
          Carry on
        </Button>
      </div>
    </>
  );
}
