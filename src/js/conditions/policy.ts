/** What a condition is inside: its JSON, which the engine has validated, and the leaves that JavaScript tests. */

import { isObject, mismatch } from "../core/arguments.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import type { ConditionType, Json } from "../core/shapes.js";
import { copyJson } from "../engine/copy.js";
import { engine } from "../engine/load.js";
import { type HostedLeaf, hostedTest, Switch } from "../run/hosted.js";
import type { Policy } from "../run/setup.js";

/** A condition as JSON. */
type Node = { type: ConditionType; name?: string; conditions?: Node[] };

export type Tree = Policy & { json: Node; depth: number; size: number; characters: number };

/** The most that a policy's JSON may take. Parts are shared here, but each run has a copy of its own in the engine. */
const MAX_POLICY_CHARACTERS = 16 * 2 ** 20;

/** The key under which a condition keeps its tree. */
export const TREE = Symbol("policy");

/** The tree of a condition that a user passed at `path`. */
export function policyOf(condition: unknown, path: string): Tree {
  const tree = (condition as { [TREE]?: Tree } | null | undefined)?.[TREE];
  if (!tree) throw mismatch(condition, "a TerminationCondition", path, "invalid_policy");
  return tree;
}

/** A leaf, from its constructor's named arguments and its options. */
export function leaf(type: ConditionType, named: object, options: unknown = {}, hosted?: HostedLeaf): Tree {
  if (!isObject(options)) throw mismatch(options, "an object", "options", "invalid_policy");
  const taken = ["type", "$schema", ...Object.keys(named)].find((key) => Object.hasOwn(options, key));
  if (taken) throw new HaltwiseError("invalid_policy", "is not an option", { path: taken });
  const copied = copyJson(options, "", "invalid_policy") as object;
  return { ...validate({ type, ...named, ...copied }), hosted: hosted ? [hosted] : [] };
}

/** `first` joined with others. A chain of one operator stays one level deep. */
export function combine(type: "or" | "and", first: Tree, others: readonly unknown[]): Tree {
  if (others.length === 0) {
    throw new HaltwiseError("invalid_policy", `${type}() needs at least one other condition`, { path: "others" });
  }
  const rest = others.map((other, index) => policyOf(other, `others[${index}]`));
  const chain = first.json.type === type ? first.json.conditions : undefined;
  const depth = rest.reduce((most, tree) => Math.max(most, tree.depth + 1), first.depth + (chain ? 0 : 1));
  const size = rest.reduce((sum, tree) => sum + tree.size, first.size + (chain ? 0 : 1));
  engine().checkExtent(depth, size);
  const characters = checkLength(rest.reduce((sum, tree) => sum + tree.characters, first.characters));
  const conditions = [...(chain ?? [first.json]), ...rest.map((tree) => tree.json)];
  const hosted = first.hosted.concat(...rest.map((tree) => tree.hosted));
  return { json: { type, conditions }, hosted, depth, size, characters };
}

/** A stored policy, as a value or as text. */
export function load(stored: unknown, functions: Record<string, unknown>): Tree {
  const tree = validate(typeof stored === "string" ? parse(stored) : stored);
  const hosted: HostedLeaf[] = [];
  const visit = ({ type, name, conditions }: Node, path: string): void => {
    if (type === "external") hosted.push(new Switch());
    if (type === "functional") hosted.push(findTest(functions, name, `${path}name`));
    for (const [index, condition] of conditions?.entries() ?? []) visit(condition, `${path}conditions[${index}].`);
  };
  visit(tree.json, "");
  return { ...tree, hosted };
}

/** Whether a policy has a leaf of this type anywhere. */
export function hasLeaf(node: Node, type: ConditionType): boolean {
  return node.type === type || (node.conditions?.some((condition) => hasLeaf(condition, type)) ?? false);
}

function validate(policy: unknown): Omit<Tree, "hosted"> {
  const plain = copyJson(policy, "", "invalid_policy");
  const characters = checkLength(JSON.stringify(plain).length);
  const [json, extent] = engine().readPolicy(plain);
  return { json: json as Node, ...extent, characters };
}

function checkLength(characters: number): number {
  if (characters <= MAX_POLICY_CHARACTERS) return characters;
  throw new HaltwiseError("limit_exceeded", `a policy may take at most ${MAX_POLICY_CHARACTERS} characters of JSON`);
}

function parse(text: string): Json {
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (cause) {
    throw new HaltwiseError("invalid_policy", `The policy is not JSON: ${messageOf(cause)}`, { cause });
  }
}

function findTest(functions: Record<string, unknown>, name: string | undefined, path: string): HostedLeaf {
  const test = name !== undefined && Object.hasOwn(functions, name) ? functions[name] : undefined;
  if (typeof test === "function") return hostedTest(test as () => boolean);
  const cause =
    name === undefined
      ? "is required, since a functional condition finds its test by name"
      : `no function is called ${JSON.stringify(name)}; pass it in the option \`functions\``;
  throw new HaltwiseError("invalid_policy", cause, { path });
}
