/** The policy as a tree of groups and conditions, edited in place. */

import { button, fill, h } from "../dom.js";
import { errorSlot } from "../view/field.js";
import { type Field, LEAVES, type Leaf } from "./catalogue.js";
import { optionField } from "./option.js";
import { childPath, type PolicyNode } from "./tree.js";

const GROUPS = { or: "Any of these (or)", and: "All of these (and)" };

/** Makes a change to the policy. `loss` says what it throws away. */
export type Edit = (change: () => void, loss?: string) => void;

/** Draws `policy` in `container`. Its nodes are changed in place, through `edit`. */
export function drawEditor(container: HTMLElement, policy: PolicyNode, edit: Edit): void {
  const draw = () => fill(container, group(policy, ""));

  /** Adds or removes a node, and keeps the keyboard's place. */
  function reshape(focusPath: string, change: () => void, loss?: string): void {
    edit(() => {
      change();
      draw();
    }, loss);
    container.querySelector<HTMLElement>(`[data-node="${focusPath}"]`)?.focus();
  }

  function group(node: PolicyNode, path: string, remove?: () => void): HTMLElement {
    const children = node.conditions ?? [];
    const operator = h("select", { "aria-label": "Combine conditions" }, ...options(Object.entries(GROUPS)));
    operator.value = node.type;
    operator.addEventListener("change", () =>
      edit(() => {
        node.type = operator.value;
      }),
    );

    const items = children.map((child, index) => {
      const removeChild = () =>
        reshape(path, () => children.splice(index, 1), `${LEAVES.get(child.type)?.label ?? "A group"} was removed.`);
      return h("li", {}, (child.conditions ? group : leaf)(child, childPath(path, index), removeChild));
    });
    const add = (child: PolicyNode) => reshape(childPath(path, children.length), () => children.push(child));
    const head = h("div", { class: "node-head" }, operator, remove && badge(), remove && removeButton("group", remove));
    return frame("group", "Group of conditions", path, head, h("ul", {}, ...items), errorSlot(path), adder(add));
  }

  function leaf(node: PolicyNode, path: string, remove: () => void): HTMLElement {
    const { label, description, fields, starter } = LEAVES.get(node.type) as Leaf;
    const isMain = ({ key }: Field) => key in starter || key in node;
    const inputs = fields.map((option) => ({ option, element: optionField(option, node, path, edit) }));
    const toggle = button("Options", () => expand(toggle.ariaExpanded === "false"), { class: "quiet" });
    /** An option that is set stays in sight, and so does its error. */
    function expand(isOpen: boolean): void {
      toggle.ariaExpanded = String(isOpen);
      for (const { option, element } of inputs) element.hidden = !isOpen && !isMain(option);
    }
    expand(false);
    const title = h("strong", {}, label);
    return frame(
      "leaf",
      label,
      path,
      h("div", { class: "node-head" }, title, badge(), !fields.every(isMain) && toggle, removeButton(label, remove)),
      h("p", { class: "hint" }, description),
      ...inputs.map(({ element }) => element),
      errorSlot(path),
      h("div", { class: "meters" }),
    );
  }

  draw();
}

function frame(kind: string, label: string, path: string, ...parts: HTMLElement[]): HTMLElement {
  const attributes = { class: `node ${kind}`, role: "group", "aria-label": label, "data-node": path, tabindex: "-1" };
  return h("div", attributes, ...parts);
}

/** A choice and a button, since a select that acts on each change cannot be browsed with the arrow keys. */
function adder(add: (node: PolicyNode) => void): HTMLElement {
  const choice = h(
    "select",
    { "aria-label": "Condition to add" },
    h("option", { value: "" }, "Add a condition…"),
    h("optgroup", { label: "Conditions" }, ...options([...LEAVES].map(([type, { label }]) => [type, label]))),
    h("optgroup", { label: "Groups" }, ...options(Object.entries(GROUPS))),
  );
  const chosen = () => structuredClone(LEAVES.get(choice.value)?.starter) ?? { type: choice.value, conditions: [] };
  const confirm = button("Add", () => add(chosen()), { disabled: true });
  choice.addEventListener("change", () => {
    confirm.disabled = choice.value === "";
  });
  return h("div", { class: "adder" }, choice, confirm);
}

function options(entries: [value: string, label: string][]): HTMLElement[] {
  return entries.map(([value, label]) => h("option", { value }, label));
}

function badge(): HTMLElement {
  return h("span", { class: "badge" }, "Fired");
}

function removeButton(what: string, remove: () => void): HTMLElement {
  return button("×", remove, { class: "quiet remove", "aria-label": `Remove ${what}` });
}
