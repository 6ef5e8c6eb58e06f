/**
 * Writes a binary as printable ASCII, with the decoder that `src/js/engine/unpack.ts` runs on it. The text compresses a
 * tenth better than the binary itself, for two reasons.
 *
 * Code is sorted into streams: the opcodes in one, the constants in another, and so on. The same instructions with
 * other operands then become a repeat that gzip can see.
 *
 * And within a stream, a byte is always the same one or two characters. Base64 spreads each byte over two characters
 * in one of three ways, which hides repeats and costs over a quarter more on the wire.
 */

/** The digits are BASE characters from ZERO on. A stream's SHORT commonest bytes take one digit, and the rest two. */
const [ZERO, BASE, SHORT] = ["#".charCodeAt(0), 92, 89];

/** What a byte is taken for. The first six each have a stream, and the other two share that of the opcodes. */
const KINDS = [0, 1, 2, 3, 4, 5, 6, 7];
const [NOT_CODE, CONSTANT, OFFSET, LABEL, LOCAL, OPCODE, INDEX, ALIGNMENT] = KINDS;
const STREAMS = KINDS.slice(0, INDEX);
const streamOf = (kind) => (kind < INDEX ? kind : OPCODE);

/** Ranges of opcodes, and the kind of their first operand. */
const OPERANDS = [
  [0x02, 0x04, INDEX], // block, loop, if
  [0x0c, 0x0e, LABEL], // br, br_if, br_table
  [0x10, 0x10, INDEX], // call
  [0x20, 0x22, LOCAL], // local.get, local.set, local.tee
  [0x23, 0x24, INDEX], // global.get, global.set
  [0x28, 0x3e, ALIGNMENT], // loads and stores
  [0x41, 0x42, CONSTANT], // i32.const, i64.const
  [0xfc, 0xfd, INDEX], // the first halves of long opcodes
];

/**
 * The kind of the byte after this one. It is wrong after a rare instruction, which loses nothing but a little
 * compression, since the decoder makes the same guess.
 */
function kindAfter(kind, byte) {
  if (kind === OPCODE) return OPERANDS.find(([first, last]) => first <= byte && byte <= last)?.[2] ?? OPCODE;
  // A number goes on for as long as the top bit is set.
  if (kind === NOT_CODE || byte >= 0x80) return kind;
  return kind === ALIGNMENT ? OFFSET : OPCODE;
}

export async function packBinary(binary) {
  const parts = partsOf(binary);
  const streams = split(binary, parts).map(spell);
  const text = streams.map(({ digits }) => digits).join("");
  if (/<\/script/i.test(text)) throw new Error("The packed binary would end an inline script");
  return { decoder: [...(await assemble(decoder(streams, parts)))], text };
}

/** What comes before the code section, the section, and the rest: the kind of each one's first byte, and its end. */
function partsOf(binary) {
  const [HEADER_LENGTH, CODE_SECTION] = [8, 10];
  for (let at = HEADER_LENGTH; at < binary.length; ) {
    const section = binary[at++];
    let [length, shift] = [0, 0];
    do length += (binary[at] & 0x7f) << (7 * shift++);
    while (binary[at++] >= 0x80);
    if (section === CODE_SECTION) {
      return [
        { first: NOT_CODE, end: at },
        { first: OPCODE, end: at + length },
        { first: NOT_CODE, end: binary.length },
      ];
    }
    at += length;
  }
  throw new Error("The binary has no code section");
}

function split(binary, parts) {
  const streams = STREAMS.map(() => []);
  let at = 0;
  for (const { first, end } of parts)
    for (let kind = first; at < end; kind = kindAfter(kind, binary[at++])) streams[streamOf(kind)].push(binary[at]);
  return streams;
}

/** A stream's digits, and the bytes that a single digit stands for. */
function spell(stream) {
  const counts = new Array(256).fill(0);
  for (const byte of stream) counts[byte]++;
  const common = [...counts.keys()].sort((a, b) => counts[b] - counts[a]).slice(0, SHORT);
  const codes = counts.map((_, byte) => {
    const digits = common.includes(byte) ? [common.indexOf(byte)] : [SHORT + Math.floor(byte / BASE), byte % BASE];
    return String.fromCharCode(...digits.map((digit) => ZERO + digit));
  });
  return { common, digits: stream.map((byte) => codes[byte]).join("") };
}

/**
 * A module whose memory holds the digits, then its tables, and from `start` on, room for the binary. `decode` fills that
 * room and answers with its end. In JavaScript this loop would be a third of the first use, since it runs only once, cold.
 */
function decoder(streams, parts) {
  let [used, data] = [0, ""];
  const reserve = (length) => {
    used += length;
    return used - length;
  };
  const table = (bytes) => {
    const address = reserve(bytes.length);
    const escaped = Array.from(bytes, (byte) => `\\${byte.toString(16).padStart(2, "0")}`).join("");
    data += `(data (i32.const ${address}) "${escaped}")`;
    return address;
  };
  const starts = streams.map(({ digits }) => reserve(digits.length));
  const cursors = table(new Uint8Array(Uint32Array.from(starts).buffer));
  const common = table(streams.flatMap((stream) => stream.common));
  const streamsByKind = table(KINDS.map(streamOf));
  const kindsAfter = table(KINDS.flatMap((kind) => Array.from({ length: 256 }, (_, byte) => kindAfter(kind, byte))));
  const output = reserve(parts.at(-1).end);

  return `(module
    (memory (export "memory") ${Math.ceil(used / 2 ** 16)})
    ${data}
    (global (export "start") i32 (i32.const ${output}))
    (func (export "decode") (result i32)
      (i32.const ${output})
      ${parts.map(({ first, end }) => `(i32.const ${output + end}) (i32.const ${first}) (call $part)`).join(" ")})
    (func $part (param $to i32) (param $end i32) (param $kind i32) (result i32)
      (local $stream i32) (local $cursor i32) (local $from i32) (local $digit i32) (local $byte i32)
      (loop $next (if (i32.lt_u (local.get $to) (local.get $end)) (then
        (local.set $stream (i32.load8_u offset=${streamsByKind} (local.get $kind)))
        (local.set $cursor (i32.mul (local.get $stream) (i32.const 4)))
        (local.set $from (i32.load offset=${cursors} (local.get $cursor)))
        (local.set $digit (i32.sub (i32.load8_u (local.get $from)) (i32.const ${ZERO})))
        (if (i32.lt_u (local.get $digit) (i32.const ${SHORT}))
          (then
            (local.set $byte (i32.load8_u offset=${common}
              (i32.add (i32.mul (local.get $stream) (i32.const ${SHORT})) (local.get $digit)))))
          (else
            (local.set $from (i32.add (local.get $from) (i32.const 1)))
            (local.set $byte (i32.add
              (i32.mul (i32.sub (local.get $digit) (i32.const ${SHORT})) (i32.const ${BASE}))
              (i32.sub (i32.load8_u (local.get $from)) (i32.const ${ZERO}))))))
        (i32.store offset=${cursors} (local.get $cursor) (i32.add (local.get $from) (i32.const 1)))
        (i32.store8 (local.get $to) (local.get $byte))
        (local.set $to (i32.add (local.get $to) (i32.const 1)))
        (local.set $kind (i32.load8_u offset=${kindsAfter}
          (i32.add (i32.mul (local.get $kind) (i32.const 256)) (local.get $byte))))
        (br $next))))
      (local.get $to)))`;
}

async function assemble(source) {
  const { default: binaryen } = await import("binaryen");
  return binaryen.parseText(source).emitBinary();
}
