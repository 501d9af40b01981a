/** Whether this is a page of `tahi serve`, and not a notebook. */
export function served(): boolean {
  return document.body.classList.contains("tahi-served");
}
