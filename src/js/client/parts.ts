/** Pictures, audio and files as the content parts of Chat Completions. */

import { isBytes } from "../core/arguments.js";
import { type Fields, invalidMessage, objectOrEmpty, stringOrEmpty } from "../formats/fields.js";
import { base64Of, MEDIA_KIND, mediaOf } from "../formats/media.js";

const UNSENDABLE = "cannot be sent: Chat Completions takes pictures, and WAV, MP3 and PDF files given as data";

/** The parts to send for the media in a message's `data`. With a `path`, media that cannot be sent is an error. */
export function mediaParts(data: unknown, path?: string): Fields[] {
  const isList = Array.isArray(data);
  return (isList ? data : [data]).flatMap((item, index) => {
    const part = toPart(item);
    if (part) return [part];
    const { type, fileData } = objectOrEmpty(item);
    const isMedia = MEDIA_KIND.test(stringOrEmpty(type)) || fileData || mediaOf(item)?.isInline;
    if (path && isMedia) throw invalidMessage(isList ? `${path}[${index}]` : path, UNSENDABLE);
    return [];
  });
}

/** The part to send for one item in any provider's or framework's form, if there is one. */
export function toPart(item: unknown): Fields | undefined {
  const fields = objectOrEmpty(item);
  const kind = stringOrEmpty(fields.type);
  const { url: address, format: codec, file_data, file_id } = objectOrEmpty(fields[kind]);
  const isReady = /^(image_url|video_url|input_audio|file)$/.test(kind) && (address || codec || file_data || file_id);
  if (isReady) return fields;
  const media = mediaOf(item);
  if (!media) return undefined;

  const { type, isInline } = media;
  const data = isBytes(media.data) ? base64Of(media.data) : String(media.data).replace(/^data:.*?,/, "");
  const url = isInline ? `data:${type};base64,${data}` : data;
  if (type.startsWith("image") && /^(data:image\/|https?:)/.test(url)) return { type: "image_url", image_url: { url } };
  const format = /^audio.*wav/.test(type) ? "wav" : /^audio\/(mp3|mpeg)/.test(type) && "mp3";
  if (isInline && format) return { type: "input_audio", input_audio: { data, format } };
  const filename = stringOrEmpty(fields.filename) || "file.pdf";
  return isInline && type === "application/pdf" ? { type: "file", file: { filename, file_data: url } } : undefined;
}
