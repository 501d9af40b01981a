/** The study's own panels beside a task. Each can read the task and the deliverable. */
import { Panel } from "../parts/controls";
import type { BenchView } from "../session/arm";
import type { Link } from "../sync/link";
import { OwnWidget } from "./widget";

export function OwnPanels({ link, view }: { link: Link; view: BenchView }) {
  const task = { title: view.title, instruction: view.instruction + view.request, number: view.number };
  const draft = view.files.find((file) => file.name === view.file)?.text ?? "";
  return (
    <>
      {view.panels?.map((widget) => (
        <Panel key={widget.name} name={`own-${widget.name}`} title={widget.title}>
          <OwnWidget link={link} widget={widget} context={{ task, draft }} />
        </Panel>
      ))}
    </>
  );
}
