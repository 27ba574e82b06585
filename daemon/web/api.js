// Requests to the daemon.

export class Problem extends Error {
  constructor(message, hint) {
    super(message);
    this.hint = hint;
  }
}

// Every request of the page goes through here. `parameters` are [name, value] pairs.
async function request(route, parameters, signal) {
  let response;
  try {
    response = await fetch(`v1/${route}?${new URLSearchParams(parameters)}`, { signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Problem("the page has lost its server",
      "run 'memprofctl web' again, and open the address that it prints");
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Problem(body.error ?? `the daemon answered with status ${response.status}`, body.hint);
}

let early, hasAsked = false;

// Starts a request for the next ask() to take over, if that is the same one.
export function askEarly(route, parameters) {
  if (hasAsked) return;
  early = { key: JSON.stringify([route, parameters]), response: request(route, parameters) };
  early.response.catch(() => {});
}

export async function ask(route, parameters, signal) {
  const isStarted = !hasAsked && early?.key === JSON.stringify([route, parameters]);
  hasAsked = true;
  return (await (isStarted ? early.response : request(route, parameters, signal))).json();
}

export async function download(route, parameters, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(route, parameters)).blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
