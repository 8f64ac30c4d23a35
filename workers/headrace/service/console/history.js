// Rates, from the differences between a worker's counters.
import { sum } from "./numbers.js";

const POLLS_AVERAGED = 4;

// A name such as `constructor` must not find what every object inherits.
export const counted = (counts, name) => (Object.hasOwn(counts, name) ? counts[name] : 0);

const identity = (status) => status.workers.map((each) => each.worker).join();

export class History {
  #polls = [];

  add(status) {
    // Counters start again with a new process.
    if (this.#polls.length && identity(this.latest) !== identity(status)) this.#polls = [];
    this.#polls = [...this.#polls.slice(-POLLS_AVERAGED), status];
  }

  get latest() {
    return this.#polls.at(-1);
  }

  #growth(read) {
    return read(this.latest) - read(this.#polls[0]);
  }

  // Of one name, or without one of all. Null until there are two polls.
  rate(counter, name) {
    const read = (status) => (name == null ? sum(Object.values(status[counter])) : counted(status[counter], name));
    const seconds = this.#growth((status) => status.now_ms) / 1000;
    return seconds > 0 ? this.#growth(read) / seconds : null;
  }

  meanMs(latency) {
    const observed = this.#growth((status) => status[latency].count);
    return observed ? (1000 * this.#growth((status) => status[latency].sum_s)) / observed : null;
  }

  // Of the inputs that feed one source stream, or without one of all inputs.
  lag(stream) {
    const inputs = this.latest.slots.flatMap((slot) => slot.inputs ?? []);
    return sum(inputs.filter((input) => stream == null || input.stream === stream).map((input) => input.lag_records));
  }
}
