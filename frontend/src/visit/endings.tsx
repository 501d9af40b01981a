/** The pages on which a person leaves, for good or until the next sitting. Each shows its own code and way back. */
import { useLayoutEffect, useState } from "preact/hooks";
import { language, t, tx } from "../language";
import { Button } from "../parts/controls";
import { Markdown } from "../parts/markdown";
import { served } from "../sync/served";
import { Shelf } from "../sync/storage";
import { Submit } from "./parts";
import type { PageProps, VisitView } from "./types";

function Return({ url }: { url?: string }) {
  if (!url) return null;
  return (
    <a class="tahi-return" href={url} rel="noreferrer">
      {t("Return to the recruitment platform")}
    </a>
  );
}

function WayOut({ view, about }: { view: VisitView; about?: string }) {
  const { code, return_to, earlier_codes = [] } = view;
  return (
    <>
      {code && (
        <>
          <p>{about ?? t("This is your completion code.")}</p>
          <output class="tahi-code" dir="ltr" aria-label={t("Completion code")}>
            {code}
          </output>
        </>
      )}
      <Return url={return_to} />
      {earlier_codes.length > 0 && (
        <details>
          <summary>{t("Your codes for earlier sittings")}</summary>
          {earlier_codes.map(({ code, url }, index) => (
            <p key={index}>
              {tx("Sitting {number}: {code}", { number: index + 1, code: <bdi>{code}</bdi> })} <Return url={url} />
            </p>
          ))}
        </details>
      )}
    </>
  );
}

export function Done({ view }: PageProps) {
  return (
    <>
      <h1>{t("Thank you for taking part")}</h1>
      <WayOut view={view} />
      {served() && <p>{t("Your link shows this page again at any time.")}</p>}
      <details>
        <summary>{t("Read again what the study is about")}</summary>
        <Markdown text={view.text} />
      </details>
    </>
  );
}

export function Declined(props: PageProps) {
  const { agreed, open, text } = props.view;
  const [reading, setReading] = useState(false);
  return (
    <>
      <h1>{t("You have declined")}</h1>
      <p>
        {agreed
          ? t("Nothing more is collected. The work that you did before is kept, unless you choose Withdraw.")
          : t("Only that choice was recorded.")}
      </p>
      <WayOut view={props.view} />
      {reading && <Markdown text={text} />}
      {open && (
        <div class="tahi-actions">
          <Button pressed={reading} onClick={() => setReading(!reading)}>
            {t("Read the text again")}
          </Button>
          {reading && (
            <Submit {...props} name="consent">
              {t("I agree to take part")}
            </Submit>
          )}
        </div>
      )}
    </>
  );
}

export function ScreenedOut({ view }: PageProps) {
  return (
    <>
      <h1>{t("Thank you for your answers")}</h1>
      <p>{t("This study is looking for a different group of people, so it ends here for you.")}</p>
      <WayOut view={view} />
    </>
  );
}

export function Full({ view }: PageProps) {
  return (
    <>
      <h1>{t("This study is full")}</h1>
      <p>{t("Thank you for your interest.")}</p>
      <WayOut view={view} />
    </>
  );
}

export function Withdrawn({ link, view }: PageProps) {
  useLayoutEffect(() => {
    for (const session of link.shelf.get<string[]>("sessions") ?? []) new Shelf(session).clear();
    link.shelf.clear();
  }, [link]);
  return (
    <>
      <h1>{t("You have left the study")}</h1>
      <p>{t("Your work has been deleted from the study and from this browser.")}</p>
      <WayOut view={view} />
    </>
  );
}

export function SittingEnd(props: PageProps) {
  const { sitting = 1, sittings = 1 } = props.view;
  return (
    <>
      <h1>{t("That is all for sitting {number} of {total}", { number: sitting, total: sittings })}</h1>
      <p>{t("The next page gives your code, and says when to come back.")}</p>
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          {t("Show my completion code")}
        </Submit>
      </div>
    </>
  );
}

/** In the person's own time zone, and to a minute that lies inside the window. */
function moment(time: string | null | undefined, round: (minutes: number) => number) {
  const date = new Date(round(Date.parse(time ?? "") / 60_000) * 60_000);
  const day = { weekday: "long", day: "numeric", month: "long" } as const;
  const text = date.toLocaleString(language.tag, { ...day, hour: "numeric", minute: "2-digit", timeZoneName: "short" });
  return <b>{text}</b>;
}

function SittingCode({ view }: { view: VisitView }) {
  const about = t("This is your completion code for sitting {number}.", { number: view.sitting ?? 1 });
  return <WayOut view={view} about={about} />;
}

export function Waiting({ view }: PageProps) {
  const { sitting = 1, sittings = 1, opens, closes } = view;
  const [number, from] = [sitting + 1, moment(opens, Math.ceil)];
  return (
    <>
      <h1>{t("You have finished sitting {number} of {total}", { number: sitting, total: sittings })}</h1>
      <p>
        {closes
          ? tx("Come back for sitting {number} between {from} and {until}.", {
              number,
              from,
              until: moment(closes, Math.floor),
            })
          : tx("Come back for sitting {number} from {from}.", { number, from })}
      </p>
      {served() && (
        <p>{t("Bookmark this page: its address is your private link, and takes you to the next sitting.")}</p>
      )}
      <SittingCode view={view} />
    </>
  );
}

export function Ready(props: PageProps) {
  const { sitting = 1, sittings = 1, closes } = props.view;
  const number = sitting + 1;
  return (
    <>
      <h1>{t("Sitting {number} of {total} is open", { number, total: sittings })}</h1>
      {closes && <p>{tx("Please begin it by {until}.", { until: moment(closes, Math.floor) })}</p>}
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          {t("Begin sitting {number}", { number })}
        </Submit>
      </div>
      <SittingCode view={props.view} />
    </>
  );
}

export function Late({ view }: PageProps) {
  const { sitting = 1, closes } = view;
  return (
    <>
      <h1>{t("The time for sitting {number} has passed", { number: sitting + 1 })}</h1>
      <p>{tx("It had to be begun by {until}.", { until: moment(closes, Math.floor) })}</p>
      <p>{t("Thank you for what you have done. If you think that this is a mistake, tell the researcher.")}</p>
      <SittingCode view={view} />
      <Markdown text={view.text} />
    </>
  );
}
