"use strict";
const REFRESH_MS = 60_000;
const BUSY_REFRESH_MS = 4000;
const EXPIRED = "Your login has expired";
const WHY_LOST = { 401: EXPIRED, 403: EXPIRED, 503: "The ledger cannot be read" };
const host = window.parent.document;

// Airflow's theme is a class on its own root. Outside its frame, the choice that it stored stands in.
function followTheme() {
  const theme = host === document ? localStorage.getItem("theme") : host.documentElement.className;
  document.documentElement.dataset.theme = /\b(dark|light)\b/.exec(theme ?? "")?.[1] ?? "";
}
followTheme();

if (host !== document) {
  new MutationObserver(followTheme).observe(host.documentElement, { attributeFilter: ["class"] });
  // Airflow's frame ignores a link's target, so Airflow's own document follows such a link.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[target]");
    if (!link) return;
    event.preventDefault();
    const target = event.ctrlKey || event.metaKey ? "_blank" : link.target;
    Object.assign(host.createElement("a"), { href: link.href, rel: link.rel, target }).click();
  });
}

// A page that was left open must not go on saying "healthy".
let refreshedAt = Date.now();
async function refresh() {
  const pause = document.querySelector("[data-busy]") ? BUSY_REFRESH_MS : REFRESH_MS;
  if (document.hidden || document.getElementById("action") || Date.now() - refreshedAt < pause) return;
  // No second request while this one is out.
  refreshedAt = Infinity;
  const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS / 4) }).catch(() => null);
  const answer = response?.ok ? await response.text().catch(() => "") : "";
  refreshedAt = Date.now();
  document.querySelector("#lost span").textContent = WHY_LOST[response?.status] ?? "This page could not be refreshed";
  const fresh = new DOMParser().parseFromString(answer, "text/html").querySelector("main");
  document.getElementById("lost").hidden = Boolean(fresh);
  if (!fresh) return;
  const typing = document.querySelector("input:focus");
  for (const old of document.querySelectorAll("details[id]")) {
    fresh.querySelector(`#${old.id}`)?.toggleAttribute("open", old.open);
  }
  if (typing) fresh.querySelector("input")?.replaceWith(typing);
  document.querySelector("main").replaceWith(fresh);
  typing?.focus();
}
setInterval(refresh, 1000);

// Airflow's own API starts the run, so its permissions and its audit log apply.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id !== "action") return;
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  const response = await fetch(form.dataset.api, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ logical_date: null, conf: confOf(form) }),
  }).catch(() => null);
  if (response?.ok) return location.replace(form.dataset.then);
  Object.assign(document.getElementById("refused"), { textContent: await whyNot(response), hidden: false });
  button.disabled = false;
});

function confOf(form) {
  const conf = JSON.parse(form.dataset.conf);
  for (const input of form.querySelectorAll("input[name]")) {
    if (input.type !== "checkbox") {
      if (input.value) conf[input.name] = input.type === "number" ? input.valueAsNumber : input.value;
    } else if (input.checked) {
      conf[input.name] = "list" in input.dataset ? [...(conf[input.name] ?? []), input.value] : true;
    }
  }
  return conf;
}

async function whyNot(response) {
  if (!response || response.status >= 500) return "Airflow gave no answer. See whether the DAG has a new run before you try again.";
  if (response.status === 401) return `${EXPIRED}, so nothing was started. Reload this page.`;
  const { detail } = await response.json().catch(() => ({}));
  return `Airflow started nothing: ${typeof detail === "string" ? detail : response.statusText}`;
}
