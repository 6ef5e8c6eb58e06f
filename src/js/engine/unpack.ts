/** A binary as printable ASCII. `scripts/pack-binary.js` writes it, and explains why it is not base64. */
export type PackedBinary = {
  /** A tiny WebAssembly module that turns the text, at the start of its memory, into the binary. */
  decoder: number[];
  text: string;
};

type Decoder = { memory: WebAssembly.Memory; start: WebAssembly.Global; decode(): number };

export function unpack({ decoder, text }: PackedBinary): Uint8Array<ArrayBuffer> {
  const { memory, start, decode } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(decoder)))
    .exports as Decoder;
  const bytes = new Uint8Array(memory.buffer);
  new TextEncoder().encodeInto(text, bytes);
  return bytes.subarray(start.value, decode());
}
