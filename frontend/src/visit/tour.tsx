import { later, t, tn, tx } from "../language";
import type { Channel } from "../session/arm";
import { Submit, takingBreaks } from "./parts";
import type { PageProps } from "./types";

/** A part of the screen: its name, the channel that it offers, what it is for, and what it is without that channel. */
const PARTS: Record<string, [string, Channel | null, string, string?]> = {
  task: [later("Task"), null, later("Read what is asked, then press “Start the agent”. It writes a first draft.")],
  draft: [
    later("Deliverable"),
    "deliverable",
    later("Change the draft yourself, or select some of it and add a comment."),
    later("The agent’s draft appears here."),
  ],
  plan: [
    later("Plan"),
    "plan",
    later("These are the steps that the agent follows. You can reword, add, move and delete them."),
    later("These are the steps that the agent follows."),
  ],
  messages: [
    later("Messages"),
    "message",
    later("Tell the agent in your own words what you want done differently."),
    later("The agent says here what it has done."),
  ],
  rubric: [
    later("Rubric"),
    "rubric",
    later("List what a good result must do. Each draft is checked, and you can overrule any verdict."),
  ],
};

function Screen({ view: { channels = [], shows_plan } }: PageProps) {
  const parts = Object.entries(PARTS).flatMap(([area, [name, channel, use, without]]) => {
    const text = !channel || channels.includes(channel) ? use : without;
    return text && (area !== "plan" || shows_plan) ? [{ area, name: t(name), text: t(text) }] : [];
  });
  const [top, bottom] = channels.includes("rubric") ? ["rubric", "rubric"] : ["draft", "messages"];
  const gridTemplateAreas = `"task draft ${top}" "${shows_plan ? "plan" : "task"} messages ${bottom}"`;
  return (
    <>
      <p>{t("With the agent, you work on a screen with these parts.")}</p>
      <div class="tahi-map" aria-hidden="true" style={{ gridTemplateAreas }}>
        {parts.map(({ area, name }, index) => (
          <div key={area} style={{ gridArea: area }}>
            <b>{index + 1}</b> {name}
          </div>
        ))}
      </div>
      <ol class="tahi-tour">
        {parts.map(({ area, name, text }) => (
          <li key={area}>
            <b>{name}</b> {text}
          </li>
        ))}
      </ol>
      <p>
        {tx("{send} hands your changes over for another turn. Rate each turn with stars.", {
          send: <b>{t("Send to agent")}</b>,
        })}
      </p>
    </>
  );
}

export function Tour(props: PageProps) {
  const { alone, total = 0, sittings = 0 } = props.view;
  return (
    <>
      <h1>{t("How it works")}</h1>
      <p>
        {tn("You will do {n} task.", "You will do {n} tasks.", total)}{" "}
        {sittings > 1 && tn("The study has {n} sitting.", "The study has {n} sittings.", sittings)}
      </p>
      {alone ? <p>{t("Read what is asked, and write your text in the editor.")}</p> : <Screen {...props} />}
      <p>{tx("When you are content with the result, press {finish}.", { finish: <b>{t("Finish")}</b> })}</p>
      <p>
        {t("Your work is saved as you go.")} {takingBreaks()}
      </p>
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          {t("Go on")}
        </Submit>
      </div>
    </>
  );
}
