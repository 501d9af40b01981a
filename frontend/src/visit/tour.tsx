import type { Channel } from "../session/arm";
import { Submit } from "./parts";
import type { PageProps } from "./types";

/** The part of the screen, the channel that it needs, its name, and what it is for. */
const PARTS: [string, Channel | null, string, string][] = [
  ["task", null, "Task", "Read what is asked, then press “Start the agent”. It writes a first draft."],
  ["draft", "deliverable", "Deliverable", "Change the draft yourself, or select some of it and add a comment."],
  ["plan", "plan", "Plan", "These are the steps that the agent follows. You can reword, add, move and delete them."],
  ["messages", "message", "Messages", "Tell the agent in your own words what you want done differently."],
  [
    "rubric",
    "rubric",
    "Rubric",
    "List what a good result must do. Each draft is checked, and you can overrule any verdict.",
  ],
];

export function Tour(props: PageProps) {
  const { channels = [], total = 0 } = props.view;
  const parts = PARTS.filter(([, channel]) => !channel || channels.includes(channel));
  return (
    <>
      <h1>How it works</h1>
      <p>You will do {total === 1 ? "one task" : `${total} tasks`} with the agent, on a screen like this.</p>
      <div class="tahi-map" aria-hidden="true">
        {parts.map(([area, , name], index) => (
          <div key={area} style={{ gridArea: area }}>
            <b>{index + 1}</b> {name}
          </div>
        ))}
      </div>
      <ol class="tahi-tour">
        {parts.map(([area, , name, use]) => (
          <li key={area}>
            <b>{name}.</b> {use}
          </li>
        ))}
      </ol>
      <p>
        <b>Send to agent</b> hands your changes over for another turn. Rate each turn with stars. When you are content
        with the result, press <b>Finish</b>.
      </p>
      <p>Your work is saved as you go. You can close the page at any time, and open the same link to carry on.</p>
      <div class="tahi-actions">
        <Submit {...props} name="proceed">
          Go on
        </Submit>
      </div>
    </>
  );
}
