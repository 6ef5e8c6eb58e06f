/** What differs on workerd. `entries/requests.ts` changes it there, so that no other host's bundle has that code. */
export const host = {
  /** Milliseconds on a monotonic clock. */
  now: (): number => performance.now(),
  /** Whether each timer and promise belongs to the request that made it, and ends with it. */
  hasRequests: false,
};
