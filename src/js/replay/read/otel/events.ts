/** Messages that were recorded as events, on a span or in a log beside it, and not as the span's attributes. */

import { parseJson, stringify } from "../../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";
import { attributesOf, unwrap } from "./values.js";

/** `fields` has both the attributes and the body. */
export type SpanEvent = { name: string; time: unknown; fields: Fields };
/** An event in a log, with the ids of the span that it belongs to. */
export type LoggedEvent = SpanEvent & { trace: string; span: string };

export function eventsOf(span: Fields, attributes: Fields): SpanEvent[] {
  // Pydantic AI used to keep its events in one attribute.
  const written = objectsIn(parseJson(stringOrEmpty(attributes.events))).map((event) => ({ attributes: event }));
  return [...objectsIn(span.events), ...written].map(toEvent).filter(isAboutModel);
}

export function loggedEventsIn({ resourceLogs }: Fields): LoggedEvent[] {
  return objectsIn(resourceLogs)
    .flatMap(({ scopeLogs }) => objectsIn(scopeLogs))
    .flatMap(({ logRecords }) => objectsIn(logRecords))
    .map((record) => ({ ...toEvent(record), trace: stringOrEmpty(record.traceId), span: stringOrEmpty(record.spanId) }))
    .filter((event) => event.span && isAboutModel(event));
}

function toEvent(event: Fields): SpanEvent {
  const fields = { ...attributesOf(event.attributes), ...objectOrEmpty(unwrap(event.body)) };
  const name = stringOrEmpty(event.eventName ?? event.name ?? fields["event.name"]);
  return { name, time: event.timeUnixNano ?? event.observedTimeUnixNano, fields };
}

const isAboutModel = ({ name }: SpanEvent) => name.startsWith("gen_ai.");

/** An export that was retried repeats its events. */
export const distinct = (events: LoggedEvent[]): LoggedEvent[] => [
  ...new Map(events.map((event) => [stringify(event), event])).values(),
];

/** The attributes that a model's or a tool's span would have had in place of these events. */
export function asAttributes(events: SpanEvent[], isTool: boolean): Fields {
  const [attributes, input, output] = [{} as Fields, [] as Fields[], [] as Fields[]];
  for (const { name, fields } of events) {
    const [, role] = /^gen_ai\.(\w+)\.message$/.exec(name) ?? [];
    if (role) input.push({ role, tool_call_id: fields.id, ...fields });
    else if (name === "gen_ai.choice")
      output.push(stringOrEmpty(fields.message) ? { content: fields.message } : fields);
    else Object.assign(attributes, fields);
  }
  if (input.length) {
    Object.assign(
      attributes,
      isTool ? { "gen_ai.tool.call.arguments": input[0]?.content } : { "gen_ai.input.messages": input },
    );
  }
  if (output.length) {
    Object.assign(
      attributes,
      isTool ? { "gen_ai.tool.call.result": output[0]?.content } : { "gen_ai.output.messages": output },
    );
  }
  return attributes;
}
