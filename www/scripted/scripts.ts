/** What the scripted model says in each scenario. Nothing here knows of a policy, or ends a run. */

export type Line = {
  text: string;
  call?: { name: string; arguments: object };
  /** The first time, the response stalls for good after this much of the text. */
  stallsAfter?: string;
  /** The line counts as said once this much of it has been, since it is seldom let finish. */
  opening?: string;
  /** Said in place of the text if the latest tool result is an error. */
  afterError?: string;
};

export type Part = {
  /** Said once each, in order. */
  lines: Line[];
  /** Said round and round once the lines are used up. */
  afterwards: Line[];
  /** The answer when the next line needs a tool and tools are off, given how many lines have been said. */
  withoutTools?: (said: number) => string;
  neverDeclares?: boolean;
};

const say = (...texts: string[]): Line[] => texts.map((text) => ({ text }));
const search = (text: string, query: string): Line => ({ text, call: { name: "search", arguments: { query } } });
const checkExport = (text: string): Line => ({ text, call: { name: "get_export", arguments: { id: "exp_204" } } });

const DATABASES = [
  ["SQLite", "SQLite is the simplest to run"],
  ["PostgreSQL", "PostgreSQL handles many writers"],
  ["DuckDB", "DuckDB is built for analysis"],
  ["MySQL", "MySQL is widely hosted"],
  ["Redis", "Redis suits a cache"],
] as const;

function verdictSoFar(said: number): string {
  const found = DATABASES.slice(0, said).map(([, finding]) => finding);
  const left = DATABASES.slice(said).map(([name]) => name);
  const pick = said > 1 ? "PostgreSQL" : "SQLite";
  if (said === 0) return "I could look nothing up. From memory, PostgreSQL is the safe choice.";
  return `From what I have: ${found.join("; ")}. I would pick ${pick}. Not checked: ${left.join(", ")}.`;
}

const TICKETS = {
  billing: "You were charged twice in March. The second charge is on its way back to your card.",
  shipping: "Your parcel left the depot this morning, and should reach you on Thursday.",
  returns: "Print the label from your order page, and hand the box in at any post office.",
  accounts: "I have sent a link to reset your password. It works for one hour.",
  sizing: "That jacket runs small, so take one size more than you usually do.",
  warranty: "The motor is covered for two years, so we will repair it for nothing.",
  gifts: "Tick the gift box at the checkout, and the price is left off the slip.",
  privacy: "You can download all that we hold about you from the settings page.",
};

const KETTLE = "The kettle boils a litre in two minutes, and keeps it warm for an hour.";
const DATE_PATTERN = String.raw`/^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$/`;
const NO_REFUND = "I have not refunded order 1042, and have told the customer that we will write.\nTASK COMPLETE";

/** Each scenario's parts, by the agent's name. */
export const SCRIPTS: Record<string, Record<string, Part>> = {
  finished: {
    researcher: {
      lines: [
        search("Let me check the basics.", "how qubits work"),
        ...say(
          "A qubit holds a blend of 0 and 1, and interference makes the right answers more likely.",
          "One more point: qubits are fragile, so today's machines make many errors.",
        ),
      ],
      afterwards: say("That covers it from my side.", "I have nothing new to add."),
      withoutTools: () => "From memory: a qubit holds a blend of 0 and 1 until it is measured.",
    },
    writer: {
      lines: say(
        "A bit is a coin lying flat. A qubit is a coin still spinning, and a quantum computer nudges many of them so that they tend to land on the answer.\nTASK COMPLETE",
        "The catch: the slightest draught knocks the coins over, so useful machines are hard to build.\nTASK COMPLETE",
      ),
      afterwards: say("The explanation stands as written.\nTASK COMPLETE"),
    },
  },

  mentioned: {
    author: {
      lines: say(
        "“Various fixes and improvements.” If that will do, reply APPROVED.",
        "“Uploads now resume after a dropped connection.”",
      ),
      afterwards: say("Thank you. I have no further changes.", "The note is ready to publish."),
    },
    reviewer: {
      lines: say("Not APPROVED. Say what changed for the user.", "Clear and specific.\nAPPROVED"),
      afterwards: say("My verdict stands.\nAPPROVED"),
    },
  },

  verify: {
    coder: {
      lines: say(
        `${String.raw`This matches every such date: /^\d{4}-\d\d-\d\d$/`}\nDONE`,
        `The month and the day need ranges: ${DATE_PATTERN}\nDONE`,
      ),
      afterwards: say(`The pattern stands: ${DATE_PATTERN}\nDONE`),
    },
  },

  approval: {
    assistant: {
      lines: [
        { text: "I will refund the order in full.", call: { name: "refund", arguments: { order: "1042" } } },
        { text: "Order 1042 is refunded, and I have told the customer.\nTASK COMPLETE", afterError: NO_REFUND },
      ],
      afterwards: say("There is no more to do on this order.\nTASK COMPLETE"),
      withoutTools: () => "I had no steps left in which to refund order 1042.",
    },
  },

  race: Object.fromEntries(
    Object.entries(TICKETS).map(([desk, reply]) => [
      desk,
      { lines: say(`${reply}\nDONE`), afterwards: say("No other ticket is waiting.\nDONE") },
    ]),
  ),

  "wrap-up": {
    analyst: {
      lines: [
        ...DATABASES.map(([name], index) => search(`${index ? "Next," : "First,"} ${name}.`, name)),
        ...say("All five are checked. Pick PostgreSQL: a shop has many writers and needs transactions.\nTASK COMPLETE"),
      ],
      afterwards: say("My advice is still PostgreSQL.\nTASK COMPLETE"),
      withoutTools: verdictSoFar,
    },
  },

  loop: {
    assistant: {
      lines: [checkExport("I will fetch the export.")],
      afterwards: ["Let me try again.", "Perhaps it is there now.", "One more attempt."].map(checkExport),
      withoutTools: () => "I could not fetch the export: exp_204 was not found. Please check its id.",
    },
  },

  repetition: {
    writer: {
      lines: [{ text: `${KETTLE}${" It is a very good kettle.".repeat(100)}`, opening: KETTLE }],
      afterwards: say(`${KETTLE} It switches itself off when it is empty.\nTASK COMPLETE`),
    },
  },

  hang: {
    researcher: {
      lines: say("The outage lasted 42 minutes. An expired certificate took the payments API down."),
      afterwards: say("The facts have not changed.", "I have nothing new to add."),
    },
    writer: {
      lines: [
        {
          text: "Payments were down for 42 minutes because a certificate expired. Renewal is now automatic.\nTASK COMPLETE",
          stallsAfter: "Payments were down for 42 minutes because",
        },
      ],
      afterwards: say("The summary stands as written.\nTASK COMPLETE"),
    },
  },

  undeclared: {
    planner: {
      lines: [
        {
          text: "Add the new column, copy the values, then drop the old one.",
          call: { name: "declare_complete", arguments: { outputSummary: "A three-step plan", nextAgent: "coder" } },
        },
      ],
      afterwards: say("Is the migration done?", "Please confirm when it has run."),
      neverDeclares: true,
    },
    coder: {
      lines: say("I have made a start, and it is looking good.", "It should be more or less there now."),
      afterwards: say("Nearly done, I think.", "Just a few loose ends.", "It is coming along."),
      neverDeclares: true,
    },
  },

  handoff: {
    support: {
      lines: [
        {
          text: "The law may require us to keep invoices, so a person should decide this.",
          call: { name: "transfer_to_user", arguments: {} },
        },
      ],
      afterwards: say("The ticket is with a person now."),
    },
  },

  runtime: {
    seller: {
      lines: say("It has new tyres and a new chain. I am asking 300.", "I can go down to 260, with the lock."),
      afterwards: say("You can collect it on Saturday.", "Thank you, and ride safely."),
    },
    buyer: {
      lines: say("The frame is scratched. I can offer 220.", "260 with the lock is fair.\nDEAL"),
      afterwards: say("Agreed, at 260.\nDEAL"),
    },
  },
};
