/** Bytes as text. */

import { unreadable } from "../../place.js";

export const isGzip = ([first, second]: Uint8Array): boolean => first === 0x1f && second === 0x8b;

/** JSON in UTF-16 starts with a byte-order mark, or with an ASCII character and so a zero byte. */
export function encodingOf([first, second]: Uint8Array): string {
  return first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
}

/** Where the bytes are not valid, the text has U+FFFD. */
export function decode(bytes: Uint8Array, file: string): { text: string; isValid: boolean } {
  if (isGzip(bytes)) throw unreadable({ file }, "the bytes are gzipped; pass them through a DecompressionStream first");
  try {
    return { text: new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes), isValid: true };
  } catch {
    return { text: new TextDecoder(encodingOf(bytes)).decode(bytes), isValid: false };
  }
}
