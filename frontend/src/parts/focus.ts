import { useLayoutEffect } from "preact/hooks";

/** When the control that has the focus leaves the page, hand the focus to its panel, or else to the widget. */
export function useKeptFocus(root: { current: HTMLElement | null }): void {
  useLayoutEffect(() => {
    const widget = root.current;
    if (!widget) return;
    let last: { element: Element; panel: HTMLElement | null } | undefined;
    const note = (event: FocusEvent) => {
      const element = event.target as Element;
      last = { element, panel: element.closest(".tahi-panel") };
    };
    const forget = () =>
      setTimeout(() => {
        if (last?.element.isConnected && last.element !== document.activeElement) last = undefined;
      });
    const observer = new MutationObserver(() => {
      if (!last || last.element.isConnected || document.activeElement !== document.body) return;
      (last.panel?.isConnected ? last.panel : widget).focus({ preventScroll: true });
    });
    widget.addEventListener("focusin", note);
    widget.addEventListener("focusout", forget);
    observer.observe(widget, { childList: true, subtree: true });
    return () => observer.disconnect();
  }, []);
}
