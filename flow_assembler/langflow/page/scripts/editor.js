// Shows a flow's verdict in Langflow's editor. It only adds elements of its own, and uses none of the editor's code.
// If it does not find the canvas or gets no answer, it shows nothing.
(() => {
  "use strict";

  const home = new URL(".", document.currentScript.src);
  const RETURN_TO = "flow-assembler-return-to";
  const RELOADED = "flow-assembler-reloaded";
  const [LOOK_MS, PENDING_MS, IDLE_MS, LIST_MS] = [400, 1000, 5000, 30000];
  const TONES = { broken: "error", "will-fail": "error", "runs-fail": "error", fine: "fine", waiting: "", empty: "" };
  const [ERROR, WARNING] = ["#ef4444", "#d97706"];
  // The editor's theme is in these variables.
  const STYLE = `
    :host { font: 13px/1.45 var(--font-sans, Inter), system-ui, sans-serif; color: hsl(var(--foreground)); }
    * { box-sizing: border-box; }
    [hidden] { display: none !important; }
    button, a { margin: 0; border: 0; background: none; color: inherit; font: inherit; text-decoration: none; cursor: pointer; }
    :focus-visible { outline: 2px solid hsl(var(--ring)); outline-offset: 1px; }
    .badge, .panel, .action { border: 1px solid hsl(var(--border)); border-radius: 8px; background: hsl(var(--background)); }
    .badge, .action { display: inline-flex; gap: 8px; align-items: center; height: 32px; padding: 0 12px; font-weight: 500; white-space: nowrap; }
    .badge:hover, .action:hover, .component:hover { background: hsl(var(--muted)); }
    .dot { flex: none; width: 8px; height: 8px; border-radius: 50%; background: hsl(var(--muted-foreground)); }
    .dot.error { background: ${ERROR}; } .dot.warning { background: ${WARNING}; } .dot.fine { background: #10b981; }
    .panel { width: 340px; max-height: 60vh; margin-top: 6px; overflow: auto; overflow-wrap: anywhere; box-shadow: 0 4px 12px #0002; }
    .panel > *, li { margin: 0; padding: 10px 12px; }
    .panel > ul { padding: 0; list-style: none; }
    li, footer { border-top: 1px solid hsl(var(--border)); }
    li p { margin: 4px 0 0; }
    .component { display: flex; gap: 8px; align-items: center; margin: 0 -6px; padding: 2px 6px; border-radius: 6px; font-weight: 600; text-align: left; }
    .quiet { color: hsl(var(--muted-foreground)); }
    footer { position: sticky; bottom: 0; display: flex; gap: 8px; background: hsl(var(--background)); }
    .primary, .primary:hover { border-color: transparent; background: hsl(var(--primary)); color: hsl(var(--primary-foreground)); }`;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean)); // Text stays text.
    return made;
  }

  function island(id, css) {
    const host = element("div", { id, className: "nokey nopan nowheel" });
    host.style.cssText = css;
    host.attachShadow({ mode: "open" }).append(element("style", {}, STYLE));
    return host;
  }

  // Not `fetch`, which the editor has wrapped to log its user out on a refusal.
  function ask(path) {
    return new Promise((answer) => {
      const request = Object.assign(new XMLHttpRequest(), { responseType: "json", timeout: 15000 });
      request.onloadend = () => answer(request.status === 200 ? request.response : null);
      request.open("GET", new URL(path, home));
      request.send();
    });
  }

  // The canvas has no interface for this, so it is dragged as a hand would.
  function showComponent(canvas, nodeId) {
    const node = canvas.querySelector(`.react-flow__node[data-id="${CSS.escape(nodeId)}"]`);
    if (!node) return;
    const [from, to] = [node, canvas].map((each) => each.getBoundingClientRect());
    const dx = to.left + Math.max(to.width / 2, 380 + from.width / 2) - (from.left + from.width / 2);
    const dy = to.top + Math.max((to.height - from.height) / 2, 64) - from.top;
    const mouse = (target, type, clientX, clientY) =>
      target.dispatchEvent(new MouseEvent(type, { bubbles: true, cancelable: true, view: window, clientX, clientY }));
    mouse(canvas.querySelector(".react-flow__pane"), "mousedown", to.left, to.top);
    mouse(window, "mousemove", to.left + dx, to.top + dy);
    mouse(window, "mouseup", to.left + dx, to.top + dy);
    node.animate({ outlineOffset: ["16px", "3px"] }, { duration: 500, easing: "ease-out" });
  }

  class Badge {
    constructor(flowId, canvas) {
      Object.assign(this, { key: flowId, parent: canvas, path: `flows/${flowId}/editor` });
      this.host = island("flow-assembler", "position: absolute; top: 10px; z-index: 5");
      this.marks = element("style");
      this.button = element("button", { className: "badge", onclick: () => this.open(this.panel.hidden) });
      this.panel = element("section", { className: "panel", ariaLabel: "What the check of this flow found" });
      this.host.shadowRoot.append(this.button, this.panel);
      this.host.onkeydown = (event) => {
        event.stopPropagation(); // The editor would take Backspace or the space bar for its own.
        if (event.key !== "Escape") return;
        this.open(false);
        this.button.focus();
      };
      // A chosen component gets a toolbar above it, which the panel must not cover.
      canvas.addEventListener("click", ({ target }) => {
        const [node, panel] = [target.closest(".react-flow__node"), this.panel].map((each) => each?.getBoundingClientRect());
        if (node && node.left - 60 < panel.right && node.top - 60 < panel.bottom) this.open(false);
      }, true);
      this.whyReloaded = sessionStorage.getItem(RELOADED + flowId);
      sessionStorage.removeItem(RELOADED + flowId);
      this.open(Boolean(this.whyReloaded));
    }

    open(isOpen) {
      this.panel.hidden = !isOpen;
      this.button.ariaExpanded = isOpen;
    }

    // To the right of whatever the editor has in that corner.
    place() {
      const corner = this.parent.getBoundingClientRect();
      const controls = [...document.querySelectorAll(".react-flow__panel")].map((each) => each.getBoundingClientRect());
      const near = controls.filter((each) => each.width && each.top < corner.top + 44 && each.left < corner.left + 200);
      this.host.style.left = `${Math.max(0, ...near.map((each) => each.right - corner.left)) + 10}px`;
    }

    // Returns when to ask again.
    show(verdict, askedAt) {
      if (!verdict) return this.remove(), IDLE_MS;
      if (this.lastFix !== undefined && this.lastFix !== verdict.last_fix) {
        // The editor holds the flow as it was, and its next save would put that back.
        // Before 1.13, Langflow does not refuse a save that has come first.
        const race = "The editor saved at about the same time, and may have overwritten that change. ";
        const why = "This flow was changed by Fix or Undo, so it was loaded again. ";
        sessionStorage.setItem(RELOADED + this.key, this.savedAt > this.askedAt ? why + race : why);
        location.reload();
      }
      Object.assign(this, { lastFix: verdict.last_fix, askedAt });
      if (!this.host.isConnected) this.parent.append(this.host, this.marks);
      const text = JSON.stringify(verdict);
      if (text !== this.shown) this.draw(verdict);
      this.shown = text;
      return verdict.is_pending && verdict.has_workers ? PENDING_MS : IDLE_MS;
    }

    draw(verdict) {
      const { findings, is_pending: isPending } = verdict;
      const label = !isPending ? verdict.label : verdict.has_workers ? "Checking…" : "Not checked yet";
      const isUnsure = isPending || verdict.label === "Fine so far";
      const dot = element("span", { className: `dot ${isUnsure ? "" : (TONES[verdict.condition] ?? "warning")}` });
      const count = !isPending && findings.length && element("span", { className: "quiet" }, `${findings.length}`);
      this.button.replaceChildren(dot, element("span", { role: "status" }, label), count || "");
      const link = (path, name, kind) =>
        element("a", { className: `action ${kind}`, href: new URL(`flows/${this.key}/${path}`, home) }, name);
      const isFine = verdict.condition === "fine";
      const waiting = verdict.has_workers ? "The last save is being checked." : "No worker is running to check the last save.";
      const hadFocus = this.panel.matches(":focus-within");
      this.panel.replaceChildren(
        element("p", {}, this.whyReloaded, isPending ? waiting : verdict.sentence),
        element("ul", {}, ...findings.map((each) => this.item(each)), verdict.more_findings && element("li", {}, `And ${verdict.more_findings} more.`)),
        element("footer", {}, verdict.may_be_fixed && link("fix", isFine ? "Update…" : "Fix…", isFine ? "" : "primary"), link("page", "Details", "")),
      );
      if (hadFocus) this.button.focus();
      const mark = (each) =>
        `.react-flow__node[data-id="${CSS.escape(each.node_id)}"] ` +
        `{ outline: 3px solid ${each.is_fatal ? ERROR : WARNING}; outline-offset: 3px; border-radius: 12px; }`;
      this.marks.textContent = findings.filter((each) => each.node_id).map(mark).reverse().join("\n");
    }

    item(finding) {
      const dot = element("span", { className: `dot ${finding.is_fatal ? "error" : "warning"}` });
      const onclick = () => showComponent(this.parent, finding.node_id);
      const name = element("bdi", {}, finding.component);
      return element(
        "li",
        {},
        finding.node_id && element("button", { className: "component", title: "Show on the canvas", onclick }, dot, name),
        element("p", {}, finding.message),
        finding.hint && element("p", { className: "quiet" }, finding.hint),
      );
    }

    remove() {
      this.host.remove();
      this.marks.remove();
    }
  }

  class ListLink {
    constructor(header) {
      Object.assign(this, { key: "list", parent: header, path: "flows?show=broken" });
      this.host = island("flow-assembler-link", "margin-right: 4px");
      this.link = element("a", { className: "badge", href: home });
      this.host.shadowRoot.append(this.link);
    }

    place() {}

    show(listing) {
      if (!listing) return this.remove(), LIST_MS;
      const failing = (listing.counts.broken ?? 0) + (listing.counts["will-fail"] ?? 0);
      const text = failing ? `${failing} ${failing === 1 ? "flow" : "flows"} cannot run` : "Flow checks";
      this.link.replaceChildren(element("span", { className: `dot ${failing ? "error" : ""}` }), text);
      if (!this.host.isConnected) this.parent.prepend(this.host);
      return LIST_MS;
    }

    remove() {
      this.host.remove();
    }
  }

  let view = null;
  let dueAt = 0;
  let isAsking = false;

  function findView() {
    const flowId = location.pathname.match(/\/flow\/([0-9a-f-]{36})/)?.[1];
    const isList = /\/(flows|all)(\/|$)/.test(location.pathname);
    const selector = flowId ? ".react-flow" : '[data-testid="header_right_section_wrapper"]';
    const parent = (flowId || isList) && document.querySelector(selector);
    if (view && view.parent === parent && view.key === (flowId ?? "list")) return view;
    view?.remove();
    dueAt = 0;
    return parent ? (flowId ? new Badge(flowId, parent) : new ListLink(parent)) : null;
  }

  // After a login that one of our pages has asked for.
  function goBack() {
    const page = sessionStorage.getItem(RETURN_TO);
    sessionStorage.removeItem(RETURN_TO);
    if (page?.startsWith(home.href)) location.assign(page);
  }

  async function look() {
    if (document.hidden) return;
    if (document.querySelector('[data-testid="app-header"]')) goBack();
    const asked = (view = findView());
    asked?.place();
    if (!asked || isAsking || Date.now() < dueAt) return;
    [isAsking, dueAt] = [true, Infinity];
    const askedAt = performance.now();
    const answer = await ask(asked.path);
    isAsking = false;
    if (asked === view) dueAt = Math.min(dueAt, Date.now() + asked.show(answer, askedAt));
  }

  const lookSoon = () => (dueAt = 0);
  new PerformanceObserver((requests) => {
    const save = requests.getEntries().findLast((each) => each.name.includes(`/api/v1/flows/${view?.key}`));
    if (!save) return;
    view.savedAt = save.responseEnd;
    lookSoon();
  }).observe({ type: "resource" });
  addEventListener("focus", lookSoon);
  document.addEventListener("visibilitychange", lookSoon);
  const timer = setInterval(() => look().catch(() => (clearInterval(timer), view?.remove())), LOOK_MS);
})();
