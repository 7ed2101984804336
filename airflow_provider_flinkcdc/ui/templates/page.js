"use strict";
const REFRESH_MS = 60_000;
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
  if (document.hidden || Date.now() - refreshedAt < REFRESH_MS) return;
  refreshedAt = Date.now();
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS / 4) })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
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
