/** Calendar periods in a time zone. */

import { HaltwiseError } from "../core/errors.js";

export const PERIODS = ["hour", "day", "week", "month"] as const;
export type Per = (typeof PERIODS)[number];

/** `label` is part of an account's key in the store, and `end` is the first millisecond of the next period. */
export type Period = { label: string; end: number };

const SECOND = 1000;
const DAY = 86_400_000;
const LONGER_THAN_ANY_PERIOD = 33 * DAY;

/** Finds the hour, day, week or month that contains a time. */
export class Calendar {
  readonly #per: Per;
  readonly #format: Intl.DateTimeFormat;
  #latest: (Period & { askedAt: number }) | undefined;

  constructor(per: Per, timeZone: string) {
    this.#per = per;
    this.#format = formatIn(timeZone);
  }

  periodAt(time: number): Period {
    if (!this.#latest || time < this.#latest.askedAt || time >= this.#latest.end) {
      const label = this.#labelAt(time);
      this.#latest = { label, end: this.#endOf(label, time), askedAt: time };
    }
    return this.#latest;
  }

  /** A search needs no rules for days of 23 or 25 hours, or for a midnight that a change of the clocks skips. */
  #endOf(label: string, time: number): number {
    let inside = Math.floor(time / SECOND);
    let outside = inside + LONGER_THAN_ANY_PERIOD / SECOND;
    while (outside - inside > 1) {
      const middle = Math.floor((inside + outside) / 2);
      if (this.#labelAt(middle * SECOND) === label) inside = middle;
      else outside = middle;
    }
    return outside * SECOND;
  }

  #labelAt(time: number): string {
    const parts = this.#format.formatToParts(time);
    const part = (name: string) => Number(parts.find(({ type }) => type === name)?.value);
    const local = new Date(Date.UTC(part("year"), part("month") - 1, part("day"), part("hour"), part("minute")));
    if (this.#per === "week") local.setUTCDate(local.getUTCDate() - ((local.getUTCDay() + 6) % 7));
    if (this.#per !== "hour") return local.toISOString().slice(0, this.#per === "month" ? 7 : 10);
    // The offset tells apart the two hours that have the same name when the clocks go back.
    const offsetMinutes = local.getTime() / 60_000 - Math.floor(time / 60_000);
    return `${local.toISOString().slice(0, 13)}${offsetMinutes < 0 ? "" : "+"}${offsetMinutes}`;
  }
}

/** Returns a formatter for the time zone, or throws if the host does not know it. */
export function formatIn(timeZone: string): Intl.DateTimeFormat {
  const digits = "numeric";
  const fields = { year: digits, month: digits, day: digits, hour: digits, minute: digits } as const;
  try {
    return new Intl.DateTimeFormat("en-US", { ...fields, hourCycle: "h23", timeZone });
  } catch (cause) {
    const message = `${JSON.stringify(timeZone)} is not an IANA time zone, such as "Asia/Tokyo"`;
    throw new HaltwiseError("invalid_argument", message, { path: "timeZone", cause });
  }
}
