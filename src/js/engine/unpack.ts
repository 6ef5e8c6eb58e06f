/** A binary, compressed into printable ASCII by `scripts/pack-binary.js`. */
export type PackedBinary = {
  /** A small WebAssembly module that turns the text into the binary. JavaScript would be slower, as it runs only once. */
  decoder: number[];
  text: string;
  /** The binary's length in bytes. */
  length: number;
};

type Decoder = { memory: WebAssembly.Memory; decode(start: number, textLength: number, binaryLength: number): void };

const PAGE = 65_536;

/** The binary's bytes. */
export function unpack({ decoder, text, length }: PackedBinary): Uint8Array<ArrayBuffer> {
  const { memory, decode } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(decoder)))
    .exports as Decoder;
  const start = memory.grow(Math.ceil((text.length + length) / PAGE)) * PAGE;
  const bytes = new Uint8Array(memory.buffer, start, text.length + length);
  new TextEncoder().encodeInto(text, bytes);
  decode(start, text.length, length);
  return bytes.subarray(text.length);
}
