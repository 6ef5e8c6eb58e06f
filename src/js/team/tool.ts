import { aFunction, anObject, expect, hasMethod, isObject, type Kind } from "../core/arguments.js";
import { throwIfAborted } from "../core/errors.js";
import type { Tool, ToolContext } from "./types.js";

type Issue = { readonly message: string; readonly path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined };
type Validated<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A [Standard Schema](https://standardschema.dev) that also gives its JSON Schema, as those of Zod 4 and ArkType do. */
export type StandardSchema<Output = unknown> = {
  readonly "~standard": {
    validate(value: unknown): Validated<Output> | Promise<Validated<Output>>;
    readonly jsonSchema: { input(options: { target: "draft-07" }): Record<string, unknown> };
  };
};

const aSchema: Kind = [
  "a Standard Schema that gives its JSON Schema, as from Zod 4.2, ArkType or Valibot's toStandardJsonSchema",
  (value) => {
    const standard = (value as StandardSchema | undefined)?.["~standard"];
    return isObject(standard) && hasMethod(standard, "validate") && hasMethod(standard.jsonSchema, "input");
  },
];

/**
 * Makes a tool whose arguments are typed and checked by a schema. Arguments that fail it go back to the model with the
 * schema's messages, and reach neither `execute` nor `needsApproval`.
 *
 * @example
 * const refund = tool({
 *   name: "refund",
 *   schema: z.object({ order: z.string(), dollars: z.number() }),
 *   needsApproval: ({ dollars }) => dollars > 20,
 *   execute: ({ order, dollars }) => payments.refund(order, dollars),
 * });
 */
export function tool<Args>(
  definition: Omit<Tool, "parameters" | "execute" | "needsApproval"> & {
    /** Describes the arguments to the model, and checks them. */
    schema: StandardSchema<Args>;
    /** Does the work, with what the schema made of the arguments. */
    execute(args: Args, context: ToolContext): unknown;
    /** Whether a call must wait for a person's decision. */
    needsApproval?: boolean | ((args: Args) => boolean | Promise<boolean>);
  },
): Tool {
  expect(definition, anObject, "definition");
  const { schema, execute, needsApproval, ...rest } = definition;
  expect(schema, aSchema, "schema");
  expect(execute, aFunction, "execute");
  const { $schema: _, ...parameters } = schema["~standard"].jsonSchema.input({ target: "draft-07" });
  const parse = async (args: unknown) => {
    const result = await schema["~standard"].validate(args);
    if (!result.issues) return result.value;
    throw new Error(`The arguments are not valid. ${Array.from(result.issues, describe).join("; ")}`);
  };
  const ask = async (args: unknown) => {
    const parsed = await parse(args);
    return typeof needsApproval === "function" ? needsApproval(parsed) : true;
  };
  return {
    ...rest,
    parameters,
    ...(needsApproval ? { needsApproval: ask } : {}),
    async execute(args, context) {
      const parsed = await parse(args);
      // A schema may take its time, and the run may have stopped meanwhile.
      throwIfAborted(context.signal);
      return definition.execute(parsed, context);
    },
  };
}

function describe({ message, path = [] }: Issue): string {
  const place = Array.from(path, (part) => String(typeof part === "object" ? part.key : part)).join(".");
  return place ? `${place}: ${message}` : message;
}
