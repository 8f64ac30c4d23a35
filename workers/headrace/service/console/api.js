const TIMEOUT_MS = 20_000;
const BUSY = 429;
const TRIES_WHILE_BUSY = 4;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A decimal, or a long past 2^53, would lose digits as a number, so it is kept as it was written.
const keepDigits = (_, value, context) =>
  context && typeof value === "number" && String(value) !== context.source ? JSON.rawJSON(context.source) : value;

async function ask(path, body) {
  // From `location`, which unlike the page's base never holds the user and password that fetch refuses.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (let tries = 1; ; tries++) {
    const response = await fetch(url, body ? post : { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const text = await response.text();
    if (response.ok) return { text, headers: response.headers };
    if (response.status !== BUSY || tries === TRIES_WHILE_BUSY) {
      throw new Error(response.headers.get("Content-Type") === "application/json" ? JSON.parse(text).error : text);
    }
    await pause(300 * tries);
  }
}

export const get = async (path) => JSON.parse((await ask(path)).text);

export const getSamples = async (id) => JSON.parse((await ask(`samples/${id}`)).text, keepDigits);

export const runQuery = async (query) => JSON.parse((await ask("query", { query })).text, keepDigits);

// `before` is what asks for the next page, or null if there is none.
export async function getLetters(parameters) {
  const { text, headers } = await ask(`dead-letters?${new URLSearchParams(parameters)}`);
  const next = headers.get("Link")?.match(/<(.*)>/)[1];
  return { letters: JSON.parse(text), before: next ? new URLSearchParams(next).get("before") : null };
}

// Runs `work` again and again until it gives false. It rests while the page is hidden, so the workers can too.
export async function repeat(periodMs, work) {
  for (;;) {
    const started = performance.now();
    if (!document.hidden && (await work()) === false) return;
    // A slow answer costs the worker CPU, so it is asked for less often.
    await pause(Math.min(30_000, Math.max(periodMs, periodMs > 1000 ? 4 * (performance.now() - started) : 0)));
  }
}
