/** A `verify` that runs the tests of the task: it tries the pattern in the model's answer on some dates. */

import type { Claim } from "haltwise";

const DATES = { "2026-01-31": true, "1999-12-01": true, "31/01/2026": false, "2026-13-01": false, "2026-01-00": false };

export function checkDatePattern({ answer }: Claim): true | string {
  const source = /\/(\S+)\//.exec(answer ?? "")?.[1];
  if (source === undefined) return "The tests found no pattern. Give one between slashes.";
  const pattern = new RegExp(source);
  const cases = Object.entries(DATES);
  const failures = cases.flatMap(([text, isDate]) =>
    pattern.test(text) === isDate ? [] : `${text} was ${isDate ? "refused" : "accepted"}`,
  );
  return failures.length === 0 || `${failures.length} of ${cases.length} tests fail: ${failures.join(", and ")}.`;
}
