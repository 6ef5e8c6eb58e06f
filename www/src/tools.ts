/** The scenarios' tools. They answer from fixed data. */

import type { Tool } from "haltwise";

const NOTES: Record<string, string> = {
  "how qubits work": "Superposition, entanglement, interference.",
  SQLite: "One file, no server, one writer at a time.",
  PostgreSQL: "Many writers, strong transactions.",
  DuckDB: "Columnar, made for analytical queries.",
  MySQL: "Many writers, offered by most hosts.",
  Redis: "In memory, keys and values.",
};

const takes = (name: string) => ({ type: "object", properties: { [name]: { type: "string" } }, required: [name] });

export const TOOLS = {
  search: {
    name: "search",
    description: "Look up a topic.",
    parameters: takes("query"),
    execute: ({ query }: { query: string }) => NOTES[query] ?? "No results.",
  },
  get_export: {
    name: "get_export",
    description: "Fetch an export by its id.",
    parameters: takes("id"),
    execute({ id }: { id: string }) {
      throw new Error(`404: there is no export ${id}`);
    },
  },
  refund: {
    name: "refund",
    description: "Pay an order's price back to its customer.",
    parameters: takes("order"),
    execute: ({ order }: { order: string }) => `Paid 240 back for order ${order}.`,
  },
} satisfies Record<string, Tool>;
