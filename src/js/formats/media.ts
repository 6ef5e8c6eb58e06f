/** Pictures, audio and files, in the parts that providers and frameworks wrap them in. */

import { asBytes, isBytes, isObject } from "../core/arguments.js";
import { stringOrEmpty } from "./fields.js";

export type Media = {
  /** The media type, or as much as is known of it: `image/png`, `image`, or nothing. */
  type: string;
  /** Base64, bytes, an address (which may be a `data:` one), or the id of an uploaded file. */
  data: string | ArrayBuffer | ArrayBufferView | URL;
  /** The content is here, and not only named. */
  isInline: boolean;
};

/** The word that the `type` of a part of media has in it. */
export const MEDIA_KIND = /(?<![a-z])(image|screenshot|audio|video|file|document)(?![a-z])/;
/** The fields that hold a part's content, or wrap those that do. */
const CONTENT_FIELD =
  /^(image(_url)?|(input_)?audio|file(_?data|_url|_?id|Uri)?|inline_?data|document|source|data|base64|bytes|blob|url)$/i;
/** How the base64 of common formats begins. */
const SIGNATURES = Object.entries({
  "image/png": /^iVBORw0K/,
  "image/jpeg": /^\/9j\//,
  "image/gif": /^R0lGOD/,
  "image/webp": /^UklGR.{6}XRUJQ/,
  "audio/wav": /^UklGR/,
  "audio/mp3": /^SUQz/,
  "application/pdf": /^JVBERi0/,
});

/** The media that a value is: a part, a `data:` address, or the bytes or base64 of a known format. */
export function mediaOf(value: unknown): Media | undefined {
  let [type, kind, key] = ["", "", ""];
  let data = value;
  for (let depth = 0; depth < 4 && isObject(data) && !isBytes(data) && !(data instanceof URL); depth++) {
    const part = data;
    if (part.type === "text") return undefined;
    type ||= stringOrEmpty(part.mediaType ?? part.media_type ?? part.mimeType ?? part.mime_type);
    key = Object.keys(part).find((name) => CONTENT_FIELD.test(name) && part[name]) ?? "";
    kind ||= MEDIA_KIND.exec(stringOrEmpty(part.type))?.[0].replace("screenshot", "image") ?? "";
    data = part[key];
  }
  // Bytes come back from a stored run as a list of numbers.
  if (kind && Array.isArray(data) && typeof data[0] === "number") data = Uint8Array.from(data);
  if (typeof data !== "string" && !isBytes(data) && !(data instanceof URL)) return undefined;

  const start = isBytes(data) ? base64Of(data, 18) : String(data).slice(0, 200);
  const stated = /^data:([\w/+.-]+)[^,]*;base64,/.exec(start)?.[1];
  type = stated ?? SIGNATURES.find(([, signature]) => signature.test(start))?.[0] ?? (type || kind);
  const isInline = Boolean(stated) || (/^[\w+/=\r\n-]+$/.test(start) && !/id$/i.test(key));
  return type ? { type, data, isInline } : undefined;
}

/** The bytes, or only the first `length` of them, as base64. */
export function base64Of(bytes: ArrayBuffer | ArrayBufferView, length?: number): string {
  let binary = "";
  for (const byte of asBytes(bytes).subarray(0, length)) binary += String.fromCharCode(byte);
  return btoa(binary);
}
