// Requests to the daemon.

export class Problem extends Error {
  constructor(message, hint) {
    super(message);
    this.hint = hint;
  }
}

// Every request of the page goes through here. `parameters` are [name, value] pairs.
async function request(path, parameters, signal) {
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { signal });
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
export function askEarly(path, parameters) {
  if (hasAsked) return;
  early = { key: JSON.stringify([path, parameters]), response: request(path, parameters) };
  early.response.catch(() => {});
}

export async function ask(path, parameters, signal) {
  const isStarted = !hasAsked && early?.key === JSON.stringify([path, parameters]);
  hasAsked = true;
  return (await (isStarted ? early.response : request(path, parameters, signal))).json();
}

// Returns the summary that came with the file.
export async function download(path, parameters, fileName) {
  const response = await request(path, parameters);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return JSON.parse(response.headers.get("Memprofd-Summary")) ?? {};
}
