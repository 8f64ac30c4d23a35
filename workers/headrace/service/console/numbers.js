const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const two = (number) => String(number).padStart(2, "0");

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const count = (value) => (Math.abs(value) < 100_000 ? plain : compact).format(value);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// In the shortest unit of time in which it is no tiny fraction.
export function rate(perSecond) {
  if (!perSecond) return "0/s";
  const [unit, seconds] = perSecond >= 0.095 ? ["s", 1] : perSecond >= 1 / 60 ? ["min", 60] : ["h", 3600];
  return `${perSecond * seconds < 10 ? small.format(perSecond * seconds) : count(perSecond * seconds)}/${unit}`;
}

export function duration(ms) {
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [unit, size] = units.find(([, size]) => Math.abs(ms) >= size) ?? ["ms", 1];
  return `${(ms / size).toFixed(size > 1 && Math.abs(ms) < 10 * size ? 1 : 0)} ${unit}`;
}

export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Both are in the browser's time zone.
export function clockTime(ms) {
  const date = new Date(ms);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");
}

export function dateAndTime(ms) {
  const date = new Date(ms);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${clockTime(ms)}`;
}
