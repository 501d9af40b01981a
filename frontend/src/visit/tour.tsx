import type { Channel } from "../session/arm";
import { comeBack, Submit } from "./parts";
import type { PageProps } from "./types";

/** A part of the screen: its name, the channel that it offers, what it is for, and what it is without that channel. */
const PARTS: Record<string, [string, Channel | null, string, string?]> = {
  task: ["Task", null, "Read what is asked, then press “Start the agent”. It writes a first draft."],
  draft: [
    "Deliverable",
    "deliverable",
    "Change the draft yourself, or select some of it and add a comment.",
    "The agent’s draft appears here.",
  ],
  plan: [
    "Plan",
    "plan",
    "These are the steps that the agent follows. You can reword, add, move and delete them.",
    "These are the steps that the agent follows.",
  ],
  messages: [
    "Messages",
    "message",
    "Tell the agent in your own words what you want done differently.",
    "The agent says here what it has done.",
  ],
  rubric: [
    "Rubric",
    "rubric",
    "List what a good result must do. Each draft is checked, and you can overrule any verdict.",
  ],
};

export function Tour(props: PageProps) {
  const { channels = [], shows_plan, total = 0 } = props.view;
  const parts = Object.entries(PARTS).flatMap(([area, [name, channel, use, without]]) => {
    const text = !channel || channels.includes(channel) ? use : without;
    return text && (area !== "plan" || shows_plan) ? [{ area, name, text }] : [];
  });
  const [top, bottom] = channels.includes("rubric") ? ["rubric", "rubric"] : ["draft", "messages"];
  const gridTemplateAreas = `"task draft ${top}" "${shows_plan ? "plan" : "task"} messages ${bottom}"`;
  return (
    <>
      <h1>How it works</h1>
      <p>You will do {total === 1 ? "one task" : `${total} tasks`} with the agent, on a screen like this.</p>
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
            <b>{name}.</b> {text}
          </li>
        ))}
      </ol>
      <p>
        <b>Send to agent</b> hands your changes over for another turn. Rate each turn with stars. When you are content
        with the result, press <b>Finish</b>.
      </p>
      <p>Your work is saved as you go. You can close the page at any time, and {comeBack()} to carry on.</p>
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          Go on
        </Submit>
      </div>
    </>
  );
}
