/** Finds the values in JSON text, or its first fault. `JSON.parse` names no line, and each engine words it differently. */

/**
 * A value at the top of the text, as JSON in which the `NaN` and `Infinity` that Python writes are null.
 * If it is a list, `itemLines` has the line on which each item starts.
 */
export type Span = { json: string; line: number; itemLines: number[] };
export type Outline = { spans: Span[]; fault?: { line: number; cause: string } };

type Expected = "a value" | "a key in double quotes" | "a colon" | "a comma or a closing bracket";

const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const NOT_FINITE = /NaN|-?Infinity/y;
const PLAIN = /[ !#-[\]-\uffff]*/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;

/** Reads any number of values, one after another. Lines count from `line`. */
export function outline(text: string, line: number): Outline {
  const spans: Span[] = [];
  const closers: string[] = [];
  let span: Span = { json: "", line, itemLines: [] };
  /** Where the text starts that is not in the span's JSON yet. */
  let copied = 0;
  let expected = "a value" as Expected;
  let mayClose = false;
  let at = 0;

  const fault = (cause: string): Outline => ({ spans, fault: { line, cause: `not valid JSON: ${cause}` } });
  const found = () => JSON.stringify(text.slice(at, at + 20).split(/[\r\n]/)[0]);
  const skip = (pattern: RegExp): boolean => {
    pattern.lastIndex = at;
    if (!pattern.test(text)) return false;
    at = pattern.lastIndex;
    return true;
  };
  const skipString = (): boolean => {
    at++;
    do skip(PLAIN);
    while (skip(ESCAPE));
    return text[at] === '"' && ++at > 0;
  };
  const skipNotFinite = (): boolean => {
    const start = at;
    if (!skip(NOT_FINITE)) return false;
    span.json += `${text.slice(copied, start)}null`;
    copied = at;
    return true;
  };
  const endValue = (): void => {
    mayClose = closers.length > 0;
    expected = mayClose ? "a comma or a closing bracket" : "a value";
    if (!mayClose) spans.push({ ...span, json: span.json + text.slice(copied, at) });
  };
  const startItem = (first: boolean): void => {
    at++;
    expected = closers.at(-1) === "}" ? "a key in double quotes" : "a value";
    mayClose = first;
  };

  for (let next = text[at]; next !== undefined; next = text[at]) {
    if (next === " " || next === "\n" || next === "\r" || next === "\t") {
      if (text[at++] === "\n") line++;
    } else if (mayClose && next === closers.at(-1)) {
      closers.pop();
      at++;
      endValue();
    } else if (expected === "a comma or a closing bracket" && next === ",") {
      startItem(false);
    } else if (expected === "a colon" && next === ":") {
      at++;
      expected = "a value";
    } else if (expected === "a key in double quotes" && next === '"') {
      if (!skipString()) return fault(stringFault(text[at]));
      expected = "a colon";
      mayClose = false;
    } else if (expected === "a value") {
      if (closers.length === 0) [span, copied] = [{ json: "", line, itemLines: [] }, at];
      if (closers.length === 1 && closers[0] === "]") span.itemLines.push(line);
      if (next === "{" || next === "[") {
        closers.push(next === "{" ? "}" : "]");
        startItem(true);
      } else if (next === '"' ? skipString() : skip(LITERAL) || skipNotFinite()) endValue();
      else return fault(next === '"' ? stringFault(text[at]) : `expected a value, found ${found()}`);
    } else {
      return fault(`expected ${expected}, found ${found()}`);
    }
  }
  return closers.length ? fault(`the text ends inside the value that starts on line ${span.line}`) : { spans };
}

function stringFault(next: string | undefined): string {
  if (next === undefined || next === "\n" || next === "\r") return "the line ends inside a string";
  return next === "\\" ? "a string has an unknown escape" : "a string holds a control character that is not escaped";
}
