/** The pages that are mostly text. */
import { t, tn } from "../language";
import { OwnWidget } from "../own/widget";
import { Markdown } from "../parts/markdown";
import { served } from "../sync/served";
import { Submit } from "./parts";
import type { PageProps } from "./types";

export function Consent(props: PageProps) {
  const { view } = props;
  return (
    <>
      {view.agreed && (
        <div class="tahi-notice" data-tone="unsure">
          <p>{t("This text has changed since you agreed to it. Please read it again. Your work is safe.")}</p>
        </div>
      )}
      <Markdown text={view.text} />
      {served() && (
        <p class="tahi-note">{t("This page’s address is your private link. Bookmark it, and do not share it.")}</p>
      )}
      <div class="tahi-actions">
        <Submit {...props} name="consent">
          {t("I agree to take part")}
        </Submit>
        <Submit
          {...props}
          name="decline"
          kind="plain"
          doubt={t("You will not take part in the study.")}
          yes={t("Yes, decline")}
        >
          {t("I do not agree")}
        </Submit>
      </div>
    </>
  );
}

export function OwnPage(props: PageProps) {
  const { key, widget } = props.view;
  if (!widget) return null;
  return (
    <>
      <OwnWidget link={props.link} target={key} widget={widget} />
      <div class="tahi-actions">
        <Submit {...props} name="proceed" disabled={widget.values.ready === false}>
          {t("Go on")}
        </Submit>
      </div>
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
          {tn(
            "You were not asked to compare {n} set of drafts that came out the same.",
            "You were not asked to compare {n} sets of drafts that came out the same.",
            identical,
          )}
        </p>
      )}
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          {t("Show my completion code")}
        </Submit>
      </div>
    </>
  );
}

export function Closed() {
  return (
    <>
      <h1>{t("This link no longer works")}</h1>
      <p>{t("Ask the researcher for your new one. Your saved work is safe.")}</p>
    </>
  );
}

export function Trouble({ view }: PageProps) {
  return (
    <>
      <h1>{t("The study cannot go on just now")}</h1>
      <p>
        {t("Your work is safe, and this page goes on by itself when it can. If it does not, tell the researcher this:")}
      </p>
      <p class="tahi-note" dir="auto">
        {view.text}
      </p>
    </>
  );
}
