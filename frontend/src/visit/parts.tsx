import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { t } from "../language";
import { Button } from "../parts/controls";
import { Question } from "../parts/forms";
import { useOpener, useUniqueId } from "../sync/hooks";
import type { Arguments } from "../sync/link";
import { served } from "../sync/served";
import type { PageProps } from "./types";

/** How a person takes a break: a notebook has no link. */
export function takingBreaks(): string {
  return served()
    ? t("For a break, close the page, and open your link again later.")
    : t("For a break, close the page, and run this cell again later.");
}

interface SubmitProps extends PageProps {
  name: string;
  args?: Arguments;
  children: ComponentChildren;
  disabled?: boolean;
  /** Whether the page can be sent. If not, it shows why. */
  ready?(): boolean;
  /** Ask this first. */
  doubt?: string;
  yes?: string;
  kind?: "primary" | "plain";
}

/** The button that ends a page. */
export function Submit(props: SubmitProps) {
  const { link, view, name, args, children, disabled, ready = () => true, doubt, yes, kind = "primary" } = props;
  const [asking, setAsking] = useState(false);
  const opener = useOpener(asking);
  const send = () => {
    // This try replaces any that was refused, whose notice would otherwise follow the person to later pages.
    for (const failure of link.failures)
      if (failure.name === name && failure.target === view.key) link.dismiss(failure);
    link.act(name, args, view.key);
  };
  const waiting = link.waiting(name).some((action) => action.target === view.key);
  return (
    <>
      <Button
        kind={kind}
        buttonRef={opener}
        disabled={disabled || waiting}
        onClick={() => ready() && (doubt ? setAsking(true) : send())}
      >
        {children}
      </Button>
      {asking && doubt && (
        <Question
          label={t("Are you sure?")}
          yes={yes ?? t("Go on anyway")}
          no={t("Go back")}
          onYes={() => ready() && send()}
          onClose={() => setAsking(false)}
        >
          <p>{doubt}</p>
        </Question>
      )}
    </>
  );
}

interface ChoicesProps {
  legend: string;
  /** The value, and what is shown. */
  options: [number, string][];
  value: number | undefined;
  onPick(value: number): void;
}

export function Choices({ legend, options, value, onPick }: ChoicesProps) {
  const name = useUniqueId();
  return (
    <fieldset class="tahi-pick">
      <legend>{legend}</legend>
      <div class="tahi-options">
        {options.map(([option, shown]) => (
          <label key={option}>
            <input type="radio" name={name} checked={value === option} onChange={() => onPick(option)} />
            <span>{shown}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

export function Withdraw({ link }: PageProps) {
  const [asking, setAsking] = useState(false);
  const opener = useOpener(asking);
  const waiting = link.waiting("withdraw").length > 0;
  return (
    <div class="tahi-finish">
      <Button kind="quiet" buttonRef={opener} disabled={waiting} onClick={() => setAsking(true)}>
        {waiting ? t("Deleting…") : t("Withdraw")}
      </Button>
      {asking && (
        <Question
          label={t("Withdraw from the study")}
          yes={t("Delete my work")}
          no={t("Stay in the study")}
          onYes={() => link.act("withdraw")}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>{t("Withdraw from the study?")}</b> {t("All of your work is deleted. This cannot be undone.")}{" "}
            {t("If you came from a recruitment platform, only what is needed to pay you is kept.")}
          </p>
          <p>{takingBreaks()}</p>
        </Question>
      )}
    </div>
  );
}
