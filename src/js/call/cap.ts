/** What providers demand of an output cap, and what their errors say about it. An error is its text or its whole body. */

const CAP =
  /max\w*[ _]?(tokens|len)|(completion|output) tokens|context (length|size|window|limit)|tokens per min|request too large/i;
const TOO_LARGE =
  /too (large|big|high|many)|at most|less than|fewer|lower|maximum|exceed|range|between|limit|must not be greater|<=|\d > ?\d/i;
/** The figures that a refusal may state: the most that is allowed, the prompt's part, and the whole that was asked for. */
const LIMIT =
  /(?:limit|context (?:length|size|window)|at most|afford|less than(?: or equal to)?|<=|\d >|\[1,)(?: is| of|:)? [`(]?(\d+)(?! \+|\d)/i;
const INPUT = /(?<!least |\d)(\d+) (?:input tokens|\+ |tokens\. Please reduce)/i;
const TOTAL = /requested\D{1,12}(\d+)/i;
/** What to try in turn when a refusal states no limit. Models' own limits lie just above these. */
const USUAL_CAPS = [32_000, 16_000, 8000, 4000, 1000, 250];
/** The smallest cap that providers usually take. */
const SMALLEST_CAP = 16;
/** The smallest budget for thinking that Anthropic takes. It must also be less than the cap. */
const LEAST_THINKING = 1024;

/** The cap to try next if the error refuses `cap` as too large, or `undefined` if no lower cap would help. */
export function lowerCap(error: string, cap: number): number | undefined {
  if (!CAP.test(error) || !TOO_LARGE.test(error) || reachedCap(error)) return undefined;
  const stated = (pattern: RegExp) => Number(pattern.exec(error)?.[1]);
  const [limit, total] = [stated(LIMIT), stated(TOTAL)];
  let room = limit - (stated(INPUT) || Math.max(total - cap, 0) || 0);
  if (/per min/i.test(error)) {
    // The cap counts against the rate whether or not it is used, so one call must not take the whole minute's tokens.
    room = Math.min(room, Math.max(Math.floor(limit / 4), 4000));
    // A rate that earlier calls have used up needs a wait, unless this cap is a large part of it.
    if (!/too large/i.test(error) && !(room < cap && total >= cap)) return undefined;
  }
  if (room < 1) return undefined;
  return room < cap ? room : USUAL_CAPS.find((usual) => usual < cap);
}

/** The cap to try next if the error refuses `cap` as too small. The run still aborts the response at its own limit. */
export function raiseCap(error: string, cap: number): number | undefined {
  const least = Number(/(?:>=|be at least) ?(\d+)/.exec(error)?.[1] ?? SMALLEST_CAP);
  return cap < least && /max\w*tokens/i.test(error) && !reachedCap(error) ? least : undefined;
}

/** Whether the error only says that the response reached its cap, as OpenAI's 400 and the Agents SDK's errors do. */
export function reachedCap(error: string): boolean {
  return /could not finish the message|length limit was reached|incomplete.{0,200}max_output_tokens/is.test(error);
}

/** A budget for thinking that leaves room for an answer under `cap`, or `undefined` if there is no room to think. */
export function thinkingWithin(budget: number, cap: number): number | undefined {
  if (budget < cap) return budget;
  return cap > LEAST_THINKING ? Math.max(Math.floor(cap / 2), LEAST_THINKING) : undefined;
}
