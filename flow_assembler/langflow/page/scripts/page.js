// Keeps a page up to date, shows times in the reader's zone, gets past a login, and makes many fixes in turn.
"use strict";

const api = new URL("..", document.currentScript.src);
const RETURN_TO = "flow-assembler-return-to"; // The editor's script reads it after a login.
const live = () => document.getElementById("live");
let shown = live().outerHTML;

function localizeTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

// Langflow gives a session without a password if its auto-login is on, or if an earlier one can be renewed.
async function logInQuietly() {
  const tries = [["refresh", "POST"], ["auto_login", "GET"]];
  for (const [path, method] of tries) {
    if ((await fetch(new URL(path, api), { method })).ok) return true;
  }
  return false;
}

async function fetchPage() {
  const ask = () => fetch(location.href, { headers: { Accept: "text/html" } });
  const response = await ask();
  return [401, 403].includes(response.status) && (await logInQuietly()) ? ask() : response;
}

function replaceLive(fresh) {
  const titleOf = (details) => details.firstElementChild.textContent;
  const open = new Set([...live().querySelectorAll("details[open]")].map(titleOf));
  const focused = live().contains(document.activeElement) && document.activeElement.textContent;
  shown = fresh.outerHTML;
  live().replaceWith(fresh);
  for (const details of fresh.querySelectorAll("details")) details.open = open.has(titleOf(details));
  [...fresh.querySelectorAll("a, button, summary")].find((each) => each.textContent === focused)?.focus();
  localizeTimes();
}

async function refresh() {
  let isReachable = false;
  try {
    const response = await fetchPage();
    const wasRefusal = document.querySelector("#live > h1");
    if (response.ok && wasRefusal) return location.reload();
    isReachable = response.ok || response.status === 404 || Boolean(wasRefusal);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
    if (isReachable && fresh.outerHTML !== shown) replaceLive(fresh);
  } catch {
    isReachable = false;
  }
  document.getElementById("unreachable").hidden = isReachable;
  document.body.classList.toggle("unreachable", !isReachable);
}

async function follow() {
  for (let took = 0; "follow" in live().dataset; ) {
    const isQuick = live().dataset.follow === "quickly";
    // A long list costs Langflow seconds, so it is asked for less often.
    await new Promise((wake) => setTimeout(wake, isQuick ? Math.max(1000, 2 * took) : Math.max(3000, 10 * took)));
    const start = performance.now();
    if (isQuick || !document.hidden) await refresh();
    took = Math.min(performance.now() - start, 3000);
  }
}

async function fixOne(preview) {
  try {
    const response = await fetch(preview.dataset.fix, { method: "POST" });
    return response.ok ? null : (await response.json()).detail;
  } catch {
    return "Langflow did not answer. The flow is either fixed or as it was: see its page.";
  }
}

async function fixAll(button) {
  const previews = document.querySelectorAll("[data-fix]");
  const [progress, report] = ["fixed", "report"].map((id) => document.getElementById(id));
  let refused = 0;
  button.remove();
  progress.hidden = false;
  for (const preview of previews) {
    const refusal = await fixOne(preview);
    const result = preview.querySelector(".result");
    result.textContent = refusal ?? "Fixed.";
    result.classList.toggle("failure", Boolean(refusal));
    refused += Boolean(refusal);
    progress.value += 1;
    report.textContent = `Fixed ${progress.value - refused} of ${previews.length}.${refused ? ` ${refused} not.` : ""}`;
  }
  report.textContent += " Done. Each flow's page has Undo.";
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "fix-all") fixAll(target);
  if (target.id === "log-in") sessionStorage.setItem(RETURN_TO, location.href);
});
if (document.getElementById("log-in")) refresh();
localizeTimes();
follow();
