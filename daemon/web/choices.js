// The services, hosts, builds and labels that there are to choose from.
import { ask } from "./api.js";
import { labels, time } from "./format.js";
import * as state from "./state.js";

let known = { services: [], labels: [], builds: [] };

// On a failure the old ones stay; the view itself says what is wrong.
export async function loadChoices() {
  const answers = await Promise.all([ask("v1/services", []), ask("v1/labels", []), ask("v1/builds", [["limit", 0]])]).catch(() => null);
  if (answers) known = { services: answers[0].rows, labels: answers[1].rows, builds: answers[2].rows };
}

export function buildTitle(id) {
  const build = known.builds.find((each) => each.build_id.startsWith(id));
  return [build && time(build.first_seen).replace(/:\d\d$/, ""), build && labels(build.labels), id.slice(0, 8)].filter(Boolean).join(" · ");
}

const named = (names) => names.map((name) => [state.exactly(name), name]);

// For each filter, its [value, title] pairs.
export function choicesInService() {
  const chosen = known.services.filter(({ service }) => state.exactly(service) === state.get("service"));
  const services = chosen.length ? chosen : known.services;
  const names = new Set(services.map(({ service }) => service));
  const within = (rows) => rows.filter((row) => row.services.some((name) => names.has(name)));
  return {
    service: named(known.services.map(({ service }) => service)),
    host: named([...new Set(services.flatMap(({ hosts }) => hosts))].sort()),
    build: within(known.builds).map(({ build_id: id }) => [id, buildTitle(id)]),
    label: within(known.labels).map(({ key, value }) => [`${key}=${state.exactly(value)}`, `${key}=${value}`]),
  };
}
