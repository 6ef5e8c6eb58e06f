/** Lets a run outlive the request, or the module scope, that started it on workerd. */

import { host } from "../core/host.js";
import { DeadlineWatcher } from "../run/deadline-watcher.js";
import { RequestWatcher } from "../run/request-watcher.js";

export function adaptToRequests(): void {
  let [first, latest] = [0, 0];
  // The clock reads 0 at module scope, and the time since 1970 in a request. No time passes between the two.
  host.now = () => {
    const ms = performance.now();
    first ||= ms;
    latest = Math.max(latest, ms - first);
    return latest;
  };
  host.hasRequests = true;
  DeadlineWatcher.of = (run) => new RequestWatcher(run);
}
