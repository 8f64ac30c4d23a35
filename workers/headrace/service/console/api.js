const POLL_TIMEOUT_MS = 10_000;

// A decimal, or a long past 2^53, would lose digits as a number, so it is kept as it was written.
const keepDigits = (_, value, context) =>
  context && typeof value === "number" && String(value) !== context.source ? JSON.rawJSON(context.source) : value;

export async function call(path, body) {
  const request = body
    ? { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }
    : { signal: AbortSignal.timeout(POLL_TIMEOUT_MS) };
  // From `location`, which unlike the page's base never holds the user and password that fetch refuses.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), request);
  const text = await response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (!response.ok) throw new Error(isJson ? JSON.parse(text).error : text);
  return JSON.parse(text, body && keepDigits);
}
