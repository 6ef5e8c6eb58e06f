/** The input for one option of a condition. It validates nothing: what it cannot parse goes to the engine as typed. */

import type { Json } from "haltwise";
import { h } from "../dom.js";
import { field } from "../view/field.js";
import type { Field } from "./catalogue.js";

type Options = Record<string, unknown>;

export function optionField(
  option: Field,
  node: Options,
  path: string,
  edit: (change: () => void) => void,
): HTMLElement {
  const { key, kind, label, description } = option;
  const input = h("input", {
    type: kind === "boolean" ? "checkbox" : "text",
    inputmode: kind === "number" && "decimal",
    placeholder: { array: "one, another", object: "JSON" }[kind as string],
    title: description,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  if (kind === "boolean") input.checked = node[key] === true;
  else input.value = format(node[key]);

  input.addEventListener("input", () => {
    const value = kind === "boolean" ? input.checked || undefined : parse(input.value, option);
    edit(() => {
      if (value === undefined) delete node[key];
      else node[key] = value;
    });
  });
  return field(label, input, path + key);
}

function format(value: unknown): string {
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

function parse(text: string, { kind, isRequired }: Field): Json | undefined {
  if (kind === "string") return text || (isRequired ? "" : undefined);
  if (!text.trim()) return undefined;
  if (kind === "number") return Number.isFinite(Number(text)) ? Number(text) : text;
  if (kind === "array") return text.split(",").flatMap((item) => item.trim() || []);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
