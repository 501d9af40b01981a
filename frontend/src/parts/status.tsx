/** Whether the person's work is safe, and what to do when it is not. */

import { useState } from "preact/hooks";
import { t } from "../language";
import type { Failure, Link } from "../sync/link";
import { served } from "../sync/served";
import { Button, focusPanel } from "./controls";
import { Field } from "./forms";

function saveState(link: Link): [string, string] {
  const refused = link.failures.some((failure) => typeof failure.args.text === "string");
  if (refused || (link.unsaved && (link.offline || link.blocked))) return ["fail", t("Not saved")];
  if (link.offline) return ["unsure", t("Not connected")];
  return link.unsaved ? ["busy", t("Saving…")] : ["pass", t("Saved")];
}

export function SaveState({ link }: { link: Link }) {
  const [tone, words] = saveState(link);
  return (
    // Announcing every autosave would talk over the typing; trouble has an alert of its own.
    <span class="tahi-save" data-tone={tone} role="status" aria-live="off" aria-label={t("Save state")}>
      {words}
    </span>
  );
}

function Refusal({ link, failure }: { link: Link; failure: Failure }) {
  const [text, setText] = useState(typeof failure.args.text === "string" ? failure.args.text : undefined);
  const dismiss = () => {
    focusPanel();
    link.dismiss(failure);
  };
  const retry = () => {
    link.act(failure.name, text === undefined ? failure.args : { ...failure.args, text }, failure.target);
    dismiss();
  };
  return (
    <div class="tahi-notice" data-tone="fail" role="alert">
      <p>{failure.error}</p>
      {text !== undefined && <Field label={t("Your text, not saved")} value={text} onInput={setText} />}
      <Button onClick={retry}>{t("Try again")}</Button>
      <Button kind="quiet" onClick={dismiss}>
        {text === undefined ? t("Dismiss") : t("Discard")}
      </Button>
    </div>
  );
}

export function Refusals({ link }: { link: Link }) {
  return (
    <>
      {link.failures.map((failure) => (
        <Refusal key={failure.key} link={link} failure={failure} />
      ))}
    </>
  );
}

export function Notices({ link, problem }: { link: Link; problem: string }) {
  const remedy = served() ? "" : t("If this lasts, reload the page, or in a notebook run the cell again.");
  return (
    <div class="tahi-notices">
      {link.offline && (
        <div class="tahi-notice" data-tone="unsure" role="alert">
          <p>
            <b>{t("No connection.")}</b>{" "}
            {link.shelf.holdsAll
              ? `${t("You can keep typing: your text stays in this browser and is saved when the connection is back.")} ${remedy}`
              : t("This browser cannot keep your text either. Copy it somewhere safe before you leave the page.")}
          </p>
        </div>
      )}
      {problem && (
        <div class="tahi-notice" data-tone="fail" role="alert">
          <p>{problem}</p>
        </div>
      )}
      <Refusals link={link} />
    </div>
  );
}
