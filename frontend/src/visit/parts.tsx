import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../parts/controls";
import { Question } from "../parts/forms";
import { useOpener, useUniqueId } from "../sync/hooks";
import type { Arguments } from "../sync/link";
import { pulse } from "../sync/served";
import type { PageProps } from "./types";

/** How a person gets to this page again: a notebook has no link. */
export function comeBack(): string {
  return pulse() ? "open your link again" : "run this cell again";
}

interface SubmitProps extends PageProps {
  name: string;
  args?: Arguments;
  children: ComponentChildren;
  disabled?: boolean;
  /** Ask this first. */
  doubt?: string;
  yes?: string;
  kind?: "primary" | "plain";
}

/** The button that ends a page. */
export function Submit({ link, view, name, args, children, disabled, doubt, yes, kind = "primary" }: SubmitProps) {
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
        onClick={doubt ? () => setAsking(true) : send}
      >
        {children}
      </Button>
      {asking && doubt && (
        <Question
          label="Are you sure?"
          yes={yes ?? "Go on anyway"}
          no="Go back"
          onYes={send}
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
  /** The value, what is shown, and what a screen reader says. */
  options: [number, string, string?][];
  value: number | undefined;
  onPick(value: number | undefined): void;
  children?: ComponentChildren;
}

export function Choices({ legend, options, value, onPick, children }: ChoicesProps) {
  const name = useUniqueId();
  return (
    <fieldset class="tahi-ask">
      <legend>{legend}</legend>
      <div class="tahi-options" data-many={options.length > 11 || undefined}>
        {options.map(([option, shown, spoken]) => (
          <label key={option}>
            <input
              type="radio"
              name={name}
              aria-label={spoken}
              checked={value === option}
              onChange={() => onPick(option)}
            />
            <span>{shown}</span>
          </label>
        ))}
      </div>
      {children}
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
        {waiting ? "Deleting…" : "Withdraw"}
      </Button>
      {asking && (
        <Question
          label="Withdraw from the study"
          yes="Delete my work"
          no="Stay in the study"
          onYes={() => link.act("withdraw")}
          onClose={() => setAsking(false)}
        >
          <p>
            <b>Withdraw from the study?</b> All of your work is deleted, and your link stops working. If you came from a
            recruitment platform, only what is needed to pay you is kept. This cannot be undone.
          </p>
          <p>If you only want a break, close the page and {comeBack()} later.</p>
        </Question>
      )}
    </div>
  );
}
