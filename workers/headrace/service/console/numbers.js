const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const count = (value) => (value < 100_000 ? plain : compact).format(value);

export const perSecond = (value) => `${value > 0 && value < 10 ? value.toFixed(1) : count(value)}/s`;

export function duration(ms) {
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [unit, size] = units.find(([, size]) => Math.abs(ms) >= size) ?? ["ms", 1];
  return `${(ms / size).toFixed(size > 1 ? 1 : 0)} ${unit}`;
}

export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
