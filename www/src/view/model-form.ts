/** The form for the visitor's own model, agents and task. */

import { button, byId, fill, h } from "../dom.js";
import { type Connection, PRESETS } from "../providers.js";
import type { AgentSetup, Setup } from "../scenarios.js";
import type { Session } from "../session.js";
import { errorSlot, field, showProblems } from "./field.js";

const LOST_SECRET = {
  path: "baseUrl",
  text: "Part of this address looked like a secret, so it was not stored. Enter it again.",
};

export function mountModelForm(session: Session): () => void {
  const panel = byId<HTMLDetailsElement>("own");
  const form = byId<HTMLFieldSetElement>("own-fields");
  let drawn: Setup | undefined;
  let wasRunning = false;

  /** A control that edits `object[key]`. */
  function bind<Key extends string>(object: Record<Key, string>, key: Key, type = "text"): HTMLElement {
    const control = type === "textarea" ? h("textarea", { rows: "2" }) : h("input", { type, spellcheck: "false" });
    control.autocomplete = "off";
    control.autocapitalize = "off";
    control.value = object[key];
    control.addEventListener("input", () =>
      session.screen.edit(() => {
        object[key] = control.value;
        if (key === "baseUrl") (object as Partial<Connection>).lostSecret = false;
      }),
    );
    return control;
  }

  /** A button that changes more than one field, so draws the form again and then takes back the focus. */
  function action(label: string, attributes: Record<string, string>, change: () => void, loss?: string): HTMLElement {
    const act = () => {
      drawn = undefined;
      session.screen.edit(change, loss);
      byId(attributes.id ?? "add-agent").focus();
    };
    return button(label, act, attributes);
  }

  function agentRow(agent: AgentSetup, index: number, agents: AgentSetup[]): HTMLElement {
    const attributes = { class: "quiet remove", "aria-label": `Remove agent ${index + 1}` };
    return h(
      "div",
      { class: "agent-row", role: "group", "aria-label": `Agent ${index + 1}` },
      field("Agent", bind(agent, "name"), `agents[${index}]`),
      field("Instructions", bind(agent, "systemMessage", "textarea"), `agents[${index}].systemMessage`),
      action("×", attributes, () => agents.splice(index, 1), `Agent ${index + 1} was removed.`),
    );
  }

  function draw(setup: Setup, connection: Connection): void {
    const presets = Object.entries(PRESETS).map(([name, preset], index) => {
      const use = () => {
        // One provider's key must not go to another.
        setup.connection = { ...preset, apiKey: connection.baseUrl === preset.baseUrl ? connection.apiKey : "" };
      };
      return action(name, { id: `preset-${index}` }, use, `The preset for ${name} replaced the connection.`);
    });
    const addAgent = () => {
      let number = setup.agents.length + 1;
      while (setup.agents.some(({ name }) => name === `agent${number}`)) number++;
      setup.agents.push({ name: `agent${number}`, systemMessage: "" });
    };
    const keyHint = "Held in memory and sent only to the base URL. A reload forgets it.";
    fill(
      form,
      h("div", { class: "presets", role: "group", "aria-label": "Presets" }, ...presets),
      h(
        "div",
        { class: "pair" },
        field("Base URL", bind(connection, "baseUrl", "url"), "baseUrl"),
        field("Model", bind(connection, "model"), "model"),
      ),
      field("API key", bind(connection, "apiKey", "password"), "apiKey", keyHint),
      ...setup.agents.map(agentRow),
      h("div", {}, action("Add an agent", { id: "add-agent" }, addAgent), errorSlot("")),
      field("Task", bind(setup, "task", "textarea"), "task"),
    );
  }

  return () => {
    const { setup, runs, isRunning, problem } = session.screen;
    const { connection } = setup;
    panel.hidden = !connection;
    if (!connection) return;
    if (drawn !== setup) {
      if (form.childElementCount === 0) panel.open = runs.length === 0 || runs[0]?.view.stop?.outcome === "error";
      drawn = setup;
      draw(setup, connection);
    }
    if (isRunning && !wasRunning) panel.open = false;
    if (wasRunning && runs[0]?.view.stop?.outcome === "error") panel.open = true;
    wasRunning = isRunning;
    form.disabled = isRunning;
    showProblems(form, [...(connection.lostSecret ? [LOST_SECRET] : []), ...(problem?.path ? [problem] : [])]);
  };
}
